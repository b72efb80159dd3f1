package io.varve.meta.namespace;

import io.varve.meta.state.ChunkTable;
import io.varve.meta.state.Conversions;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.ChunkOwner;
import io.varve.meta.stored.CopyChange;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.KnownServer;
import io.varve.meta.stored.NewChunk;
import io.varve.meta.stored.Replicate;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.Server;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/** Opening and sealing chunks, and keeping the record of their copies. */
public final class ChunkChanges {
    private static final Duration WRITE_TOKEN_LIFE = Duration.ofMinutes(15);

    private ChunkChanges() {}

    public static Plan allocate(Context context, NewChunk placement) throws FsException {
        MetaState state = context.state();
        List<Server> pipeline = new ArrayList<>();
        for (long id : placement.getCopiesList()) {
            KnownServer known = state.chunks.server(id);
            if (known == null) {
                throw FsException.of(Code.TOO_FEW_SERVERS, "A chosen chunk server has left the cluster.");
            }
            pipeline.add(known.getServer());
        }
        return new Plan(List.of(), 0, () -> {
            long id = state.lineage.issueChunkId();
            state.chunks.store(
                    id,
                    Chunk.newBuilder()
                            .setReplication(placement.getReplication())
                            .setEpoch(context.isAt(FeatureLevel.SECOND) ? state.snapshots.epoch() : 0)
                            .addAllCopies(placement.getCopiesList())
                            .setTier(placement.getTier())
                            .setOwner(ChunkOwner.newBuilder()
                                    .setSession(context.session())
                                    .setUid(context.caller().getUid())
                                    .setCapacity(placement.getCapacity()))
                            .build());
            long expires = TimeUnit.NANOSECONDS.toMillis(context.nowNanos()) + WRITE_TOKEN_LIFE.toMillis();
            return MetaReply.newBuilder()
                    .setChunk(
                            state
                                    .trust
                                    .tokenSigner()
                                    .writeToken(id, placement.getCapacity(), pipeline, expires)
                                    .toBuilder()
                                    .setTier(placement.getTier()));
        });
    }

    public static Plan seal(Context context, long id) throws FsException {
        Chunk chunk = context.state().chunks.find(id);
        if (chunk == null || !owns(context, chunk)) {
            throw FsException.of(Code.CHUNK_SEALED, "Chunk %016x is not open for this client.", id);
        }
        return new Plan(List.of(), 0, () -> {
            context.state().chunks.seal(id);
            return MetaReply.newBuilder();
        });
    }

    public static void changeCopies(ChunkTable chunks, CopyChange change) {
        long server = change.getServer();
        for (long id : change.getChunksList()) {
            Chunk chunk = chunks.find(id);
            if (chunk == null || chunk.hasConversion() || chunks.server(server) == null) {
                continue;
            }
            Set<Long> copies = new LinkedHashSet<>(chunk.getCopiesList());
            Set<Long> damaged = new LinkedHashSet<>(chunk.getDamagedList());
            copies.add(server);
            damaged.remove(server);
            if (change.getKind() == CopyChange.Kind.DAMAGED) {
                damaged.add(server);
            } else if (change.getKind() == CopyChange.Kind.REMOVED) {
                copies.remove(server);
            }
            if (!copies.isEmpty()) {
                chunks.store(
                        id,
                        chunk.toBuilder()
                                .clearCopies()
                                .addAllCopies(copies)
                                .clearDamaged()
                                .addAllDamaged(damaged)
                                .build());
            }
        }
    }

    public static void replicate(ChunkTable chunks, Replicate change) {
        boolean mayLower = change.getReplicationRaises() == chunks.replicationRaises();
        for (long id : change.getChunksList()) {
            Chunk chunk = chunks.find(id);
            if (chunk == null || Conversions.isPart(chunk) || Conversions.isCoded(chunk)) {
                continue;
            }
            if (mayLower || change.getReplication() > chunk.getReplication()) {
                setReplication(chunks, id, change.getReplication());
                for (long part : Conversions.chunksOf(chunk.getConversion())) {
                    setReplication(chunks, part, change.getReplication());
                }
            }
        }
    }

    /**
     * Whether an extent's bytes are as safe as a write to the file would make them, or as its policy would.
     *
     * @param countDamaged for a change that cannot copy instead: another file's lost block leaves every copy of a chunk
     *     damaged for as long as that file is kept
     */
    static Predicate<Extent> hasCopiesFor(MetaState state, Inode file, boolean countDamaged) {
        int ifCoded = Math.min(file.getReplication(), InheritedPolicies.lossesBorne(state.inodes, file) + 1);
        return extent -> {
            Chunk chunk = Objects.requireNonNull(state.chunks.find(extent.getChunk()), "A chunk is missing.");
            int wanted = Conversions.isCoded(chunk) ? ifCoded : file.getReplication();
            return chunk.getReplication() >= wanted && copies(state.chunks, chunk, countDamaged) >= Math.min(2, wanted);
        };
    }

    /** For a coded chunk, the number of copies that would bear as many losses. */
    private static int copies(ChunkTable chunks, Chunk chunk, boolean countDamaged) {
        if (!chunk.hasConversion()) {
            return chunk.getCopiesCount() - (countDamaged ? 0 : chunk.getDamagedCount());
        }
        IntStream ofParts = chunk.getConversion().getPartsList().stream()
                .mapToInt(part -> copies(chunks, Objects.requireNonNull(chunks.find(part.getChunk())), countDamaged));
        return Conversions.isCoded(chunk)
                ? chunk.getReplication()
                        - (int) ofParts.filter(count -> count == 0).count()
                : ofParts.sum();
    }

    private static void setReplication(ChunkTable chunks, long id, int replication) {
        chunks.store(
                id,
                Objects.requireNonNull(chunks.find(id)).toBuilder()
                        .setReplication(replication)
                        .build());
    }

    static boolean owns(Context context, Chunk chunk) {
        return chunk.hasOwner()
                && chunk.getOwner().getSession() == context.session()
                && chunk.getOwner().getUid() == context.caller().getUid();
    }
}
