package io.varve.compute.input;

import com.google.common.collect.Lists;
import io.varve.compute.wire.Codec;
import io.varve.compute.wire.Split;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Combines consecutive small files into one split, as CombineFileInputFormat does. */
final class SmallFiles {
    /** Opening this many files takes about as long as reading one block. */
    static final int MAX_FILES = 1000;

    /**
     * Files that were written one after another share chunks, so looking up the hosts of one file in this many is
     * enough.
     */
    private static final int FILES_PER_LOOKUP = 100;

    private static final long BYTES_PER_LOOKUP = 1 << 20;
    /** The assumed compression ratio of a compressed file. */
    private static final int COMPRESSION = 4;

    private final long splitBytes;
    private final List<Split> splits;
    private final List<Split> files = new ArrayList<>();
    private long bytes;
    private int filesSinceLookup;
    private long bytesSinceLookup;

    /** Adds to the given splits. */
    SmallFiles(long splitBytes, List<Split> splits) {
        this.splitBytes = splitBytes;
        this.splits = splits;
    }

    /** A larger file gets a task of its own, which can run on a host that stores it. */
    boolean isSmall(Split file) {
        return weight(file) <= splitBytes / 4;
    }

    /** Whether the caller should look up the file's hosts before passing it to {@link #add}. */
    boolean wantsHosts(Split file) {
        return files.isEmpty()
                || !fits(file)
                || filesSinceLookup >= FILES_PER_LOOKUP
                || bytesSinceLookup + file.getFileBytes() >= BYTES_PER_LOOKUP;
    }

    void add(Split file) {
        if (!fits(file)) {
            finish();
        }
        boolean located = file.getHostsCount() > 0;
        filesSinceLookup = located ? 0 : filesSinceLookup + 1;
        bytesSinceLookup = located ? 0 : bytesSinceLookup + file.getFileBytes();
        files.add(file);
        bytes += weight(file);
    }

    /** Ends the split that is being gathered, if there is one. */
    void finish() {
        if (files.isEmpty()) {
            return;
        }
        Split.Builder split = withoutPlaces(files.get(0))
                .addAllHosts(best(Split::getHostsList))
                .addAllRacks(best(Split::getRacksList));
        files.stream().skip(1).forEach(file -> split.addMore(withoutPlaces(file)));
        splits.add(split.build());
        files.clear();
        bytes = 0;
    }

    /** Divides combined splits so that none has more than that many files. */
    static List<Split> withAtMost(int files, List<Split> splits) {
        return splits.stream()
                .flatMap(split -> Lists.partition(SplitReader.piecesOf(split), files).stream()
                        .map(group -> withoutPlaces(group.get(0))
                                .addAllHosts(split.getHostsList())
                                .addAllRacks(split.getRacksList())
                                .addAllMore(group.subList(1, group.size()))
                                .build()))
                .toList();
    }

    private boolean fits(Split file) {
        return files.size() < MAX_FILES && bytes + weight(file) <= splitBytes;
    }

    private List<String> best(Function<Split, List<String>> placesOf) {
        Map<String, Long> bytesAt = new HashMap<>();
        List<String> places = List.of();
        for (Split file : files) {
            places = file.getHostsCount() > 0 ? placesOf.apply(file) : places;
            places.forEach(place -> bytesAt.merge(place, file.getFileBytes(), Long::sum));
        }
        long most = bytesAt.values().stream().max(Long::compare).orElse(0L);
        return bytesAt.entrySet().stream()
                .filter(entry -> entry.getValue() >= most * SplitReader.LOCAL_SHARE)
                .map(Map.Entry::getKey)
                .toList();
    }

    private static long weight(Split file) {
        return file.getFileBytes() * (file.getCodec() == Codec.PLAIN ? 1 : COMPRESSION);
    }

    private static Split.Builder withoutPlaces(Split file) {
        return file.toBuilder().clearHosts().clearRacks();
    }
}
