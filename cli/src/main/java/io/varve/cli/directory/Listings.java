package io.varve.cli.directory;

import com.google.gson.JsonObject;
import com.google.protobuf.ByteString;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.Modes;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Base64;

/** How paths, times and types of file appear in listings. */
public final class Listings {
    private Listings() {}

    /** JSON strings must be Unicode, so bytes that are not UTF-8 are also given in Base64. */
    public static void addBytes(JsonObject line, String key, ByteString bytes) {
        line.addProperty(key, bytes.toStringUtf8());
        if (!bytes.isValidUtf8()) {
            line.addProperty(key + "_base64", Base64.getEncoder().encodeToString(bytes.toByteArray()));
        }
    }

    public static String type(int mode) {
        return switch (mode & Modes.TYPE) {
            case Modes.REGULAR -> "file";
            case Modes.DIRECTORY -> "directory";
            case Modes.SYMLINK -> "symlink";
            default -> "special";
        };
    }

    /** In quotes, with C's escapes, only if it could otherwise end the line or control the terminal. */
    static String shown(ByteString name) {
        String quoted = Quoting.of(name);
        return quoted.contains("\\") ? quoted : name.toStringUtf8();
    }

    static String time(long nanos) {
        return Instant.EPOCH.plusNanos(nanos).truncatedTo(ChronoUnit.SECONDS).toString();
    }
}
