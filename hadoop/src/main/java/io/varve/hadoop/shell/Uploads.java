package io.varve.hadoop.shell;

import io.varve.hadoop.fs.CopyCheck;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;

/** The local sources of the commands with which Hadoop's shell uploads. */
final class Uploads {
    private static final Set<String> COMMANDS = Set.of("-put", "-copyFromLocal", "-moveFromLocal", "-appendToFile");

    private Uploads() {}

    /** Returns the arguments with each source spelt so that Hadoop finds it, once it has passed a {@link CopyCheck}. */
    static List<String> prepare(List<String> arguments, Configuration conf) throws IOException {
        if (arguments.isEmpty() || !COMMANDS.contains(arguments.get(0))) {
            return arguments;
        }
        List<String> prepared = new ArrayList<>(arguments);
        CopyCheck check = new CopyCheck(conf, false, false, any -> true);
        int first = ShellCopies.firstOperand(arguments);
        // A lone operand is a source.
        int end = arguments.size() - first > 1 ? arguments.size() - 1 : arguments.size();
        for (int index = first; index < end; index++) {
            String source = spelling(arguments.get(index));
            prepared.set(index, source);
            String path = pathAsUri(source);
            if (path != null && !path.isEmpty()) {
                check.require(new Path("file", null, new File(path).getAbsolutePath()));
            }
        }
        return prepared;
    }

    /**
     * Hadoop reads a source as a URI. So it takes "a#b" for the file "a", and looks for "a b", which is no URI, in the
     * cluster. The "a%20b" with which scripts get round that keeps its meaning, unless a file has that very name.
     */
    private static String spelling(String source) {
        String path = pathAsUri(source);
        File literal = new File(source);
        boolean hasScheme = source.matches("(?s)[A-Za-z][A-Za-z0-9+.-]*:/.*");
        boolean misread = path == null || source.matches("(?s).*[#?].*") || (!path.equals(source) && literal.exists());
        return misread && !hasScheme ? literal.toURI().toString() : source;
    }

    private static @Nullable String pathAsUri(String source) {
        try {
            return new URI(source).getPath();
        } catch (URISyntaxException e) {
            return null;
        }
    }
}
