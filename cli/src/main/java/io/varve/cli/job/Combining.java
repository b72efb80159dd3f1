package io.varve.cli.job;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.regex.Pattern;

/**
 * Small files share a split only if the mapper will not ask which file it is reading, since one variable cannot name
 * several. What cannot be looked into is taken to ask.
 */
final class Combining {
    private static final Pattern ASKS =
            Pattern.compile("map.?input|input.?(file|start|length)", Pattern.CASE_INSENSITIVE);
    /** A word that is an absolute path or a variable may be a script on the hosts. The system's programs do not ask. */
    private static final Pattern UNSEEN_PROGRAM =
            Pattern.compile("(^|[\\s|;&(=])(/(?!(usr/)?bin/|dev/)|\\$\\{?[A-Za-z_])|\\b(python[0-9.]* +-m|java)\\b");

    private static final int MAX_SCRIPT_BYTES = 1 << 20;

    private Combining() {}

    static boolean isSafe(String mapper, List<Shipment.Source> shipped) throws IOException {
        if (ASKS.matcher(mapper).find() || UNSEEN_PROGRAM.matcher(mapper).find()) {
            return false;
        }
        for (Shipment.Source file : shipped) {
            try (InputStream in = file.open()) {
                String text = new String(in.readNBytes(MAX_SCRIPT_BYTES), StandardCharsets.ISO_8859_1);
                if (text.length() == MAX_SCRIPT_BYTES
                        || text.indexOf(0) >= 0
                        || ASKS.matcher(text).find()) {
                    return false;
                }
            }
        }
        return true;
    }
}
