package io.varve.meta.namespace;

import com.google.common.collect.Iterables;
import io.varve.meta.state.ChunkTable;
import io.varve.meta.state.Conversions;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Adopt;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Conversion;
import io.varve.meta.stored.Convert;
import io.varve.meta.stored.Manifest;
import java.util.List;

/**
 * Gives a chunk new parts. No extent changes, so every file, clone and snapshot that shares the chunk follows it, and no
 * lease is recalled.
 */
public final class ConversionChanges {
    private ConversionChanges() {}

    public static void convert(MetaState state, Convert change) {
        ChunkTable chunks = state.chunks;
        Chunk chunk = chunks.find(change.getChunk());
        Conversion conversion = change.getConversion();
        if (chunk != null && !change.hasConversion()) {
            chunks.store(
                    change.getChunk(), chunk.toBuilder().setIncompressible(true).build());
            return;
        }
        List<Long> ids = Conversions.chunksOf(conversion);
        List<Chunk> made = ids.stream()
                .map(chunks::find)
                .filter(part -> part != null && part.hasOwner() && part.getDamagedCount() == 0)
                .toList();
        if (chunk == null
                || made.size() < ids.size()
                || state.lineage.isHeld()
                || (replication(conversion, made) < chunk.getReplication()
                        && change.getReplicationRaises() != chunks.replicationRaises())) {
            ids.forEach(chunks::seal);
            return;
        }
        Chunk marked = chunk.toBuilder()
                .setIncompressible(chunk.getIncompressible() || change.getIncompressible())
                .build();
        swap(chunks, change.getChunk(), marked, conversion, made, change.getManifestLength());
    }

    /** Some of the parts may be recorded as open, if the metadata is from the midst of their conversion. */
    public static void adopt(MetaState state, Adopt change) {
        ChunkTable chunks = state.chunks;
        Manifest manifest = change.getManifest();
        Conversion conversion = manifest.getConversion();
        Chunk chunk = chunks.find(manifest.getChunk());
        if (chunk == null
                || !state.lineage.isHeld()
                || Conversions.chunksOf(conversion).stream()
                        .map(chunks::find)
                        .anyMatch(part -> part != null && !part.hasOwner())) {
            return;
        }
        List<Chunk> found = change.getFoundList().stream()
                .map(part -> Chunk.newBuilder()
                        .setReplication(part.getReplication())
                        .setTier(conversion.getPolicy().getTier())
                        .addAllCopies(Iterables.filter(part.getCopiesList(), server -> chunks.server(server) != null))
                        .build())
                .toList();
        Conversions.chunksOf(conversion).forEach(state.lineage::adopt);
        swap(chunks, manifest.getChunk(), chunk, conversion, found, manifest.getSerializedSize());
    }

    /** In this order, so that the leader's watcher never finds a chunk that names a part which is not there. */
    private static void swap(
            ChunkTable chunks, long id, Chunk chunk, Conversion conversion, List<Chunk> parts, long manifestLength) {
        List<Long> ids = Conversions.chunksOf(conversion);
        for (int i = 0; i < ids.size(); i++) {
            long length =
                    i < conversion.getPartsCount() ? conversion.getParts(i).getLength() : manifestLength;
            chunks.store(
                    ids.get(i),
                    parts.get(i).toBuilder()
                            .clearOwner()
                            .setLength(length)
                            .setPartOf(id)
                            .build());
        }
        chunks.store(
                id,
                chunk.toBuilder()
                        .clearOwner()
                        .clearCopies()
                        .clearDamaged()
                        .setReplication(replication(conversion, parts))
                        .setConversion(conversion)
                        .setTier(conversion.getPolicy().getTier())
                        .build());
        Conversions.chunksOf(chunk.getConversion()).forEach(old -> chunks.store(old, null));
    }

    private static int replication(Conversion conversion, List<Chunk> parts) {
        return parts.get(0).getReplication() + conversion.getPolicy().getParityParts();
    }
}
