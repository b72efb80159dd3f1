package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import java.time.Duration;
import java.time.Instant;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Temporary names for a file being created or a tree being deleted, which make an operation of several steps look
 * atomic. Listings hide them for an hour; after that, what a killed program left behind is shown and can be removed.
 */
final class TempNames {
    private static final Pattern NAME = Pattern.compile("\\.varve-(?:new|deleted)-([0-9]{1,12})-[0-9a-f-]{36}");
    private static final Duration HIDDEN_FOR = Duration.ofHours(1);

    private TempNames() {}

    static ByteString arriving() {
        return fresh("new");
    }

    static ByteString leaving() {
        return fresh("deleted");
    }

    static boolean isHidden(ByteString name) {
        if (name.byteAt(0) != '.') {
            return false;
        }
        Matcher match = NAME.matcher(name.toStringUtf8());
        return match.matches()
                && Math.abs(Instant.now().getEpochSecond() - Long.parseLong(match.group(1))) < HIDDEN_FOR.toSeconds();
    }

    private static ByteString fresh(String kind) {
        return ByteString.copyFromUtf8(
                ".varve-" + kind + "-" + Instant.now().getEpochSecond() + "-" + UUID.randomUUID());
    }
}
