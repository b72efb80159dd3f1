package io.varve.protocol.os;

import com.google.common.base.Splitter;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A line of /proc/self/mountinfo. Paths are arbitrary bytes, so each string holds one character for each byte.
 *
 * @param device MAJOR:MINOR, which tells apart two mounts at the same place
 * @param root the directory of the file system that is mounted, which is "/" except in a bind mount
 */
public record MountInfo(String device, String root, String mountPoint, String type, String source) {
    private static final Path TABLE = Path.of("/proc/self/mountinfo");
    private static final Pattern OCTAL_ESCAPE = Pattern.compile("\\\\([0-3][0-7]{2})");

    /** In the kernel's order, in which a mount comes after those that it covers. No mount is touched. */
    public static List<MountInfo> readAll() throws FsException {
        try {
            return parseAll(Files.readString(TABLE, StandardCharsets.ISO_8859_1));
        } catch (IOException e) {
            throw FsException.of(Code.EIO, "%s cannot be read; is /proc mounted?", TABLE);
        }
    }

    public static List<MountInfo> parseAll(String table) {
        return Splitter.on('\n')
                .omitEmptyStrings()
                .splitToStream(table)
                .map(MountInfo::parse)
                .toList();
    }

    public boolean isVarve() {
        return type.equals("fuse.varve");
    }

    private static MountInfo parse(String line) {
        List<String> fields =
                Splitter.on(' ').splitToStream(line).map(MountInfo::unescape).toList();
        // A lone hyphen ends the optional fields.
        int type = fields.indexOf("-") + 1;
        return new MountInfo(fields.get(2), fields.get(3), fields.get(4), fields.get(type), fields.get(type + 1));
    }

    private static String unescape(String field) {
        return OCTAL_ESCAPE
                .matcher(field)
                .replaceAll(
                        escape -> Matcher.quoteReplacement(Character.toString(Integer.parseInt(escape.group(1), 8))));
    }
}
