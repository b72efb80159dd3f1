package io.varve.protocol.config;

import com.google.common.base.CharMatcher;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;

/** Reads {@code key = value} lines under optional {@code [section]} headings, and checks every value. */
final class ConfigFile {
    /** The name of the part before the first heading. */
    static final String TOP = "";

    private static final int MAX_BYTES = 1 << 20;

    private ConfigFile() {}

    static Map<String, Map<String, String>> read(Path file) throws FsException {
        Map<String, Map<String, String>> sections = new LinkedHashMap<>();
        Map<String, String> section = new HashMap<>();
        sections.put(TOP, section);
        List<String> lines = text(file).lines().toList();
        for (int i = 0; i < lines.size(); i++) {
            String line = trim(lines.get(i).replaceFirst("(^|\\h)#.*", ""));
            String where = file + ", line " + (i + 1);
            if (line.startsWith("[") && line.endsWith("]")) {
                String name = trim(line.substring(1, line.length() - 1)).toLowerCase(Locale.ROOT);
                section = new HashMap<>();
                if (sections.put(name, section) != null) {
                    throw FsException.of(Code.EINVAL, "%s: each section needs a name of its own.", where);
                }
            } else if (!line.isEmpty()) {
                readSetting(line, where, section);
            }
        }
        return sections;
    }

    private static void readSetting(String line, String where, Map<String, String> section) throws FsException {
        int equals = line.indexOf('=');
        if (equals < 0) {
            throw FsException.of(Code.EINVAL, "%s: expected key = value, but found '%s'.", where, line);
        }
        String key = trim(line.substring(0, equals)).toLowerCase(Locale.ROOT);
        String value = trim(line.substring(equals + 1)).replaceFirst("^\"([^\"]*)\"$", "$1");
        Setting<?> setting = Setting.ALL.stream()
                .filter(known -> known.key().equals(key))
                .findAny()
                .orElse(null);
        if (setting == null) {
            String nearest = Setting.ALL.stream()
                    .map(Setting::key)
                    .max(Comparator.comparingDouble(known -> likeness(known, key)))
                    .orElseThrow();
            String hint = likeness(nearest, key) < 0.4 ? "." : "; did you mean '" + nearest + "'?";
            throw FsException.of(Code.EINVAL, "%s: there is no setting '%s'%s", where, key, hint);
        }
        try {
            setting.parse(value);
        } catch (IllegalArgumentException e) {
            throw FsException.of(Code.EINVAL, "%s: %s must be %s, not '%s'.", where, key, e.getMessage(), value);
        }
        if (section.put(key, value) != null) {
            throw FsException.of(Code.EINVAL, "%s: %s is set twice.", where, key);
        }
    }

    /** Unlike String.strip, this also removes the no-break spaces that come with text pasted from a web page. */
    private static String trim(String text) {
        return CharMatcher.whitespace().trimFrom(text);
    }

    /** The fraction of letter pairs that two keys have in common, for suggesting the key that was meant. */
    private static double likeness(String known, String typed) {

        long shared = IntStream.range(1, known.length())
                .filter(i -> typed.contains(known.substring(i - 1, i + 1)))
                .count();
        return (double) shared / Math.max(known.length(), typed.length());
    }

    private static String text(Path file) throws FsException {
        try (InputStream in = Files.newInputStream(file)) {
            // Limit the read instead of checking the size, which a pipe or a device does not have.
            byte[] bytes = in.readNBytes(MAX_BYTES + 1);
            if (bytes.length > MAX_BYTES) {
                throw new IOException("it is larger than 1 MiB");
            }
            return StandardCharsets.UTF_8
                    .newDecoder()
                    .decode(ByteBuffer.wrap(bytes))
                    .toString()
                    .replaceFirst("^\uFEFF", "");
        } catch (NoSuchFileException e) {
            throw FsException.of(
                    Code.ENOENT, "There is no configuration at %s; name one with --conf or VARVE_CONF.", file);
        } catch (AccessDeniedException e) {
            throw FsException.of(Code.EACCES, "You may not read the configuration %s.", file);
        } catch (CharacterCodingException e) {
            throw FsException.of(Code.EINVAL, "The configuration %s is not UTF-8 text.", file);
        } catch (IOException e) {
            throw FsException.of(Code.EIO, "Cannot read the configuration %s: %s.", file, e.getMessage());
        }
    }
}
