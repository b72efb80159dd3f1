package io.varve.compute.input;

import io.varve.compute.job.JobLimits;
import io.varve.compute.wire.Split;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Cuts a file into splits: first wherever the hosts that store it change, and then evenly to the split size. Unlike
 * HDFS's blocks, chunks are shared between files, so their boundaries are not at multiples of the block size.
 */
final class FileSplitter {
    static final long UNCUT = Long.MAX_VALUE;

    /** A range shorter than 1/16 of a split is not worth a task of its own, and is merged with the next. */
    private static final int SLIVERS_PER_SPLIT = 16;

    private static final long MAX_SLIVER_BYTES = 4 << 20;

    private final Split file;
    private final long splitBytes;
    private final long leastBytes;
    private final long sliverBytes;
    private final List<Split> splits;
    private final Map<Place, Long> bytesAt = new LinkedHashMap<>();
    private Set<Place> lastPlaces = Set.of();
    private long start;

    private record Place(String host, String rack) {}

    /** Appends to {@code splits}. If the size is {@link #UNCUT}, the whole file becomes one split. */
    FileSplitter(Split file, long usualBytes, long leastBytes, List<Split> splits) {
        this.file = file;
        splitBytes = Math.max(usualBytes, leastBytes);
        this.leastBytes = leastBytes;
        this.splits = splits;
        sliverBytes =
                splitBytes == UNCUT ? UNCUT : Math.max(1, Math.min(MAX_SLIVER_BYTES, splitBytes / SLIVERS_PER_SPLIT));
    }

    /** Must be called with the file's layouts in order of offset. */
    void add(Layout layout) throws FsException {
        for (LocatedExtent extent : layout.getExtentsList()) {
            long offset = extent.getFileOffset();
            Set<Place> places = extent.getCopiesList().stream()
                    .limit(extent.getSoundCopies())
                    .map(layout::getServers)
                    .map(server -> new Place(server.getHost(), server.getRack()))
                    .collect(Collectors.toSet());
            if (!places.equals(lastPlaces)
                    && offset - start >= Math.max(sliverBytes, leastBytes)
                    && offset < file.getFileBytes()) {
                cutAt(offset);
            }
            lastPlaces = places;
            long length = extent.getToken().getEnd() - extent.getToken().getStart();
            places.forEach(place -> bytesAt.merge(place, length, Long::sum));
        }
    }

    /** An empty file is one empty split, as in Hadoop. */
    void finish() throws FsException {
        cutAt(file.getFileBytes());
    }

    private void cutAt(long end) throws FsException {
        long length = end - start;
        long pieces = Math.max(0, length - sliverBytes) / splitBytes + 1;
        JobLimits.checkSplits(splits.size() + pieces);
        long most = bytesAt.values().stream().max(Long::compare).orElse(0L);
        List<Place> best = bytesAt.entrySet().stream()
                .filter(entry -> entry.getValue() >= most * SplitReader.LOCAL_SHARE)
                .map(Map.Entry::getKey)
                .toList();
        Split.Builder split = file.toBuilder()
                .addAllHosts(best.stream().map(Place::host).distinct().toList())
                .addAllRacks(best.stream().map(Place::rack).distinct().toList());
        for (long left = pieces; left > 0; left--) {
            long share = (end - start) / left;
            splits.add(split.setOffset(start).setLength(share).build());
            start += share;
        }
        bytesAt.clear();
    }
}
