package io.varve.fuse.core;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Handle;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Random;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ListingTest {
    private static final int COUNT = 3 * Listing.KEPT_ENTRIES;
    private static final int PAGE = 500;

    private final NavigableSet<String> names =
            IntStream.range(0, COUNT).mapToObj("%05d"::formatted).collect(Collectors.toCollection(TreeSet::new));
    private ListingOffsets offsets;
    private final Map<String, Long> offsetAfter = new HashMap<>();
    private Listing listing = open();

    /** An NFS server opens the directory again for each part. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void removingEachEntryAsItIsListedSkipsNone(boolean reopening) throws FsException {
        offsets = reopening ? new ListingOffsets() : null;
        listing = open();
        List<String> all = new ArrayList<>(List.of(".", ".."));
        all.addAll(names);
        List<String> seen = new ArrayList<>();
        Random random = new Random(1);
        for (List<String> batch = read(0, 7, false);
                !batch.isEmpty();
                batch = read(offsetAfter.get(Iterables.getLast(seen)), 7, random.nextBoolean())) {
            // The kernel may take only part of a reply.
            List<String> taken = batch.subList(0, 1 + random.nextInt(batch.size()));
            seen.addAll(taken);
            taken.forEach(names::remove);
            listing = reopening ? open() : listing;
        }
        assertThat(seen).isEqualTo(all);
    }

    @Test
    void anyPositionCanBeSoughtAndRewindingSeesNewNames() throws FsException {
        assertThat(read(COUNT + 1, 5, false)).containsExactly(names.last());
        assertThat(read(12, 1, true)).containsExactly("00010");
        assertThat(read(Long.MAX_VALUE, 1, false)).isEmpty();
        names.add("!");
        assertThat(read(0, 3, false)).containsExactly(".", "..", "!");
    }

    @Test
    void listingsThatCountDifferentlyEachGoOnAfterTheirOwnName() throws FsException {
        offsets = new ListingOffsets();
        listing = open();
        assertThat(read(0, 5, false)).endsWith("00002");
        long first = offsetAfter.get("00002");
        names.remove("00000");
        listing = open();
        assertThat(read(0, 5, false)).endsWith("00003");
        long second = offsetAfter.get("00003");

        assertThat(read(first, 1, false)).containsExactly("00003");
        assertThat(read(second, 1, false)).containsExactly("00004");
    }

    @Test
    void withoutNfsAnOffsetIsACountThatFitsIn32Bits() throws FsException {
        read(0, 4, false);
        assertThat(offsetAfter).containsAllEntriesOf(Map.of(".", 1L, "..", 2L, "00000", 3L, "00001", 4L));
    }

    private Listing open() {
        return new Listing(Handle.getDefaultInstance(), 1, offsets);
    }

    private List<String> read(long position, int room, boolean withAttributes) throws FsException {
        List<String> batch = new ArrayList<>();
        listing.read(position, withAttributes, this::page, (entry, next) -> {
            offsetAfter.put(entry.name().toStringUtf8(), next);
            return batch.size() < room && batch.add(entry.name().toStringUtf8());
        });
        return batch;
    }

    private DirectoryPage page(ByteString after) {
        List<DirectoryEntry> entries = names.tailSet(after.toStringUtf8(), false).stream()
                .limit(PAGE)
                .map(name -> new DirectoryEntry(ByteString.copyFromUtf8(name), 9, Modes.REGULAR, null))
                .toList();
        return new DirectoryPage(entries, entries.size() < PAGE);
    }
}
