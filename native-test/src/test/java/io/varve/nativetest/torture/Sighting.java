package io.varve.nativetest.torture;

import com.google.common.base.Splitter;
import com.google.common.hash.Hashing;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Bytes of a log, as a reader on a mount saw them.
 *
 * @param atEnd whether the reader was told that the file ends after them
 */
record Sighting(String reader, String log, long openedNanos, int offset, int length, long hash, boolean atEnd) {
    static Sighting of(String reader, String log, long openedNanos, int offset, ByteBuffer bytes, boolean atEnd) {
        return new Sighting(reader, log, openedNanos, offset, bytes.remaining(), hashOf(bytes), atEnd);
    }

    static Sighting parse(String line) {
        List<String> words = Splitter.on(' ').splitToList(line);
        return new Sighting(
                words.get(0),
                words.get(1),
                Long.parseLong(words.get(2)),
                Integer.parseInt(words.get(3)),
                Integer.parseInt(words.get(4)),
                Long.parseLong(words.get(5)),
                Boolean.parseBoolean(words.get(6)));
    }

    String toLine() {
        return "%s %s %d %d %d %d %b".formatted(reader, log, openedNanos, offset, length, hash, atEnd);
    }

    /** Logs only grow, so every byte seen must be there in the end; and an open must show all that was synced before it. */
    static List<String> violations(
            Collection<Sighting> sightings, List<Operation> history, Map<String, ByteBuffer> logs) {
        Map<String, List<Operation>> appends = history.stream()
                .filter(each -> each.verb() == Operation.Verb.APPEND && !each.failed())
                .collect(Collectors.groupingBy(Operation::key));
        List<String> found = new ArrayList<>();
        for (Sighting seen : sightings) {
            ByteBuffer log = logs.get(seen.log);
            if (seen.offset + seen.length > log.limit() || hashOf(log.slice(seen.offset, seen.length)) != seen.hash) {
                found.add("A reader on a mount saw what the file does not hold: " + seen);
            } else if (appends.getOrDefault(seen.log, List.of()).stream().anyMatch(seen::misses)) {
                found.add("A reader on a mount missed an append that was synced before it opened the file: " + seen);
            }
        }
        return found;
    }

    private boolean misses(Operation append) {
        return atEnd
                && append.end() < openedNanos
                && Long.parseLong(append.result()) + Records.length(Long.parseLong(append.value())) > offset + length;
    }

    private static long hashOf(ByteBuffer bytes) {
        return Hashing.murmur3_128().hashBytes(bytes.duplicate()).asLong();
    }
}
