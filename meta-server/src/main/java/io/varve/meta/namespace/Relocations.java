package io.varve.meta.namespace;

import com.google.common.collect.Lists;
import com.google.common.primitives.Ints;
import io.varve.meta.state.InodeTable;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Relocate;
import io.varve.meta.stored.Repack;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Extent;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Points files at a chunk that the leader has had assembled from their extents. The content stays the same, so no
 * attribute changes and no lease is recalled.
 */
public final class Relocations {
    private Relocations() {}

    public static void relocate(MetaState state, Relocate request) {
        apply(state, request.getChunk(), List.of(Map.entry(request.getInode(), request.getExtentsList())));
    }

    public static void repack(MetaState state, Repack request) {
        apply(
                state,
                request.getChunk(),
                Lists.transform(request.getMovesList(), move -> Map.entry(move.getInode(), List.of(move.getExtent()))));
    }

    /** The copies that a new chunk needs, to be no less safe than the file asks until it is converted in its turn. */
    public static int copiesFor(InodeTable inodes, Inode file) {
        return Ints.max(
                file.getReplication(),
                InheritedPolicies.copies(inodes, file),
                InheritedPolicies.mostParity(inodes, file) + 1);
    }

    /** Whether these, and no others, are the file's extents from the start of the first to the end of the last. */
    public static boolean stillHolds(InodeTable inodes, Inode file, List<Extent> extents) {
        long end = ExtentMap.end(extents.get(extents.size() - 1));
        return ExtentMap.within(inodes, file.getContent(), extents.get(0).getFileOffset(), end, extents.size() + 1)
                .equals(extents);
    }

    /** Each run is an inode and consecutive extents of it, which move together or not at all. */
    private static void apply(MetaState state, long id, List<Map.Entry<Long, List<Extent>>> runs) {
        Chunk chunk = state.chunks.find(id);
        if (chunk == null || !chunk.hasOwner()) {
            return;
        }
        long length = 0;
        long writtenSeconds = 0;
        boolean used = false;
        Map<Long, Integer> copiesByFile = new HashMap<>();
        for (Map.Entry<Long, List<Extent>> run : runs) {
            List<Extent> old = run.getValue();
            List<Extent> moved = new ArrayList<>();
            for (Extent extent : old) {
                moved.add(extent.toBuilder().setChunk(id).setChunkOffset(length).build());
                length += extent.getLength();
            }
            Inode file = state.inodes.find(run.getKey());
            long start = old.get(0).getFileOffset();
            long end = ExtentMap.end(old.get(old.size() - 1));
            if (file != null
                    && stillHolds(state.inodes, file, old)
                    && (state.level() < FeatureLevel.SECOND
                            || chunk.getReplication()
                                    >= copiesByFile.computeIfAbsent(
                                            run.getKey(), inode -> copiesFor(state.inodes, file)))) {
                Inode.Builder changed = file.toBuilder();
                ExtentMap.replace(state.inodes, changed, start, end, moved);
                state.inodes.store(run.getKey(), changed);
                old.forEach(state.backups::vacated);
                writtenSeconds = Math.max(writtenSeconds, newestWrite(state, old));
                used = true;
            }
        }
        if (used) {
            state.chunks.store(
                    id,
                    chunk.toBuilder()
                            .setLength(length)
                            .setWrittenSeconds(writtenSeconds)
                            .build());
        }
        state.chunks.seal(id);
        state.hintReclaim();
    }

    private static long newestWrite(MetaState state, List<Extent> extents) {
        return extents.stream()
                .mapToLong(Extent::getChunk)
                .distinct()
                .map(id -> Objects.requireNonNull(state.chunks.find(id)).getWrittenSeconds())
                .max()
                .orElseThrow();
    }
}
