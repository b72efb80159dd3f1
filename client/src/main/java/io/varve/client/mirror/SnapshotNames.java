package io.varve.client.mirror;

import com.google.common.collect.Iterables;
import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The names of one mirror's snapshots, {@code mirror-TAG-ROUND}. They are the same on both sides and in both directions.
 * A round deletes none with a higher number than its own, so one that wakes up late cannot harm those that overtook it.
 */
final class SnapshotNames {
    private final String prefix;

    SnapshotNames(MirrorDirectory one, MirrorDirectory other) {
        String both = Stream.of(one, other)
                .map(end -> end.cluster() + " " + end.handle().getInode())
                .sorted()
                .collect(Collectors.joining(" "));
        prefix = "mirror-"
                + Hashing.sha256()
                        .hashString(both, StandardCharsets.UTF_8)
                        .toString()
                        .substring(0, 12) + "-";
    }

    /** For a snapshot that is left for the user, and that no mirror deletes. */
    static ByteString dated(String word) {
        return ByteString.copyFromUtf8(word
                + DateTimeFormatter.ofPattern("-yyyyMMdd-HHmmss.SSS", Locale.ROOT)
                        .format(Instant.now().atOffset(ZoneOffset.UTC)));
    }

    ByteString of(long round) {
        return ByteString.copyFromUtf8(prefix + round);
    }

    /** A round's number that neither side has a snapshot of, even if its metadata has been restored from a backup. */
    long unused(MirrorDirectory source, MirrorDirectory target) throws FsException {
        NavigableSet<Long> used = rounds(source);
        used.addAll(rounds(target));
        return used.isEmpty() ? 1 : used.last() + 1;
    }

    /** Deletes those up to the round but the ones to keep, and the given number of the newest. */
    void prune(MirrorDirectory directory, long round, Set<ByteString> keep, int newest) throws FsException {
        for (long old : Iterables.skip(rounds(directory).headSet(round, true).descendingSet(), newest)) {
            if (!keep.contains(of(old))) {
                directory.deleteSnapshot(of(old));
            }
        }
    }

    private NavigableSet<Long> rounds(MirrorDirectory directory) throws FsException {
        return directory.snapshots().keySet().stream()
                .map(ByteString::toStringUtf8)
                .filter(name -> name.matches(prefix + "[1-9][0-9]{0,16}"))
                .map(name -> Long.valueOf(name.substring(prefix.length())))
                .collect(Collectors.toCollection(TreeSet::new));
    }
}
