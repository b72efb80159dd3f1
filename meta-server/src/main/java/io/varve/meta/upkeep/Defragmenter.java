package io.varve.meta.upkeep;

import io.varve.meta.apply.Outcome;
import io.varve.meta.namespace.ExtentMap;
import io.varve.meta.namespace.Relocations;
import io.varve.meta.state.InodeTable;
import io.varve.meta.stored.ChunkIds;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.NewChunk;
import io.varve.meta.stored.Relocate;
import io.varve.meta.stored.Repack;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.AssembleCopy;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Tier;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Has chunk servers write extents again into a new chunk, and then points the files at that: a file's scattered runs, to
 * have them in one piece, and the extents that are to be repacked.
 */
final class Defragmenter {
    static final int MAX_EXTENTS_PER_MOVE = 2048;
    static final long MAX_MOVE_BYTES = 32 << 20;

    private static final Logger LOG = LoggerFactory.getLogger(Defragmenter.class);
    private static final int MAX_AT_ONCE = 2;
    private static final Duration FIRST_PAUSE = Duration.ofSeconds(5);

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Placement placement;
    private final Queue<ScatteredRuns.Scattered> runs = new ArrayDeque<>();
    private final Queue<RepackPlanner.Plan> repacks = new ArrayDeque<>();
    private Retry retry;
    private int running;
    private @Nullable String obstacle;

    Defragmenter(LeaderContext context, ServerRegistry registry, Placement placement) {
        this.context = context;
        this.registry = registry;
        this.placement = placement;
        retry = new Retry(context, FIRST_PAUSE);
    }

    /** A survey made while moves are under way may be stale, and is ignored; the end of a move asks for another. */
    void offer(List<ScatteredRuns.Scattered> scattered, List<RepackPlanner.Plan> plans) {
        if (running == 0) {
            runs.clear();
            runs.addAll(scattered);
            repacks.clear();
            repacks.addAll(plans);
            obstacle = plans.isEmpty() ? null : obstacle;
        }
    }

    /** Why repacking waits, in a sentence. */
    @Nullable
    String obstacle() {
        return repacks.isEmpty() || retry.isDue() ? null : obstacle;
    }

    void round() {
        while (running < MAX_AT_ONCE && !(runs.isEmpty() && repacks.isEmpty()) && !registry.isHeld() && retry.isDue()) {
            try {
                if (repacks.isEmpty() || (!runs.isEmpty() && context.random().nextBoolean())) {
                    defragment(runs.remove());
                } else {
                    repack(repacks.remove());
                }
            } catch (FsException e) {
                pause(e);
            }
        }
    }

    private void defragment(ScatteredRuns.Scattered run) throws FsException {
        InodeTable inodes = context.state().inodes;
        Inode file = inodes.find(run.inode());
        if (file == null) {
            return;
        }
        List<Extent> extents =
                ExtentMap.within(inodes, file.getContent(), run.start(), run.end(), MAX_EXTENTS_PER_MOVE);
        if (extents.size() < 2 || bytes(extents) > context.settings().blockSize()) {
            return;
        }
        Tier tier = Objects.requireNonNull(
                        context.state().chunks.find(extents.get(0).getChunk()))
                .getTier();
        assemble(
                List.of(extents),
                copiesFor(file),
                tier,
                chunk -> Command.newBuilder()
                        .setRelocate(Relocate.newBuilder()
                                .setInode(run.inode())
                                .addAllExtents(extents)
                                .setChunk(chunk)));
    }

    private void repack(RepackPlanner.Plan plan) throws FsException {
        InodeTable inodes = context.state().inodes;
        List<Repack.Move> moves = new ArrayList<>();
        Map<Long, List<Extent>> byFile = new LinkedHashMap<>();
        int copies = 0;
        for (Repack.Move move : plan.moves()) {
            Inode file = inodes.find(move.getInode());
            if (file != null && Relocations.stillHolds(inodes, file, List.of(move.getExtent()))) {
                moves.add(move);
                copies = byFile.containsKey(move.getInode()) ? copies : Math.max(copies, copiesFor(file));
                byFile.computeIfAbsent(move.getInode(), none -> new ArrayList<>())
                        .add(move.getExtent());
            }
        }
        if (!moves.isEmpty()) {
            assemble(
                    List.copyOf(byFile.values()),
                    copies,
                    plan.tier(),
                    chunk -> Command.newBuilder()
                            .setRepack(Repack.newBuilder().setChunk(chunk).addAllMoves(moves)));
        }
    }

    private int copiesFor(Inode file) {
        return file.getReplication() != 0
                ? Relocations.copiesFor(context.state().inodes, file)
                : context.settings().replication();
    }

    /** The function makes the command that points the files at the new chunk. */
    private void assemble(List<List<Extent>> files, int replication, Tier tier, LongFunction<Command.Builder> swap)
            throws FsException {
        long bytes = files.stream().mapToLong(Defragmenter::bytes).sum();
        NewChunk place = placement.place(replication, bytes, tier, "", List.of());
        if (place.getCopiesCount() < registry.attainable(replication)
                || !place.getCopiesList().stream()
                        .allMatch(id -> registry.server(id).hasRoomFor(2 * bytes))) {
            throw FsException.of(
                    Code.TOO_FEW_SERVERS, "Too few servers are up and have room for %d copies.", replication);
        }
        Sources sources = new Sources(context, registry);
        AssembleCopy.Builder assemble = AssembleCopy.newBuilder().setTier(tier);
        for (List<Extent> extents : files) {
            if (assemble.getSourcesCount() > 0) {
                assemble.addFileStarts(assemble.getSourcesCount());
            }
            for (Extent extent : extents) {
                long start = extent.getChunkOffset();
                assemble.addAllSources(sources.of(extent.getChunk(), start, start + extent.getLength()));
            }
        }
        running++;
        context.log().submit(Command.newBuilder().setAllocate(place), outcome -> {
            if (outcome instanceof Outcome.Done done) {
                long chunk = done.reply().getChunk().getChunk();
                fill(place, assemble.setChunk(chunk), swap.apply(chunk));
            } else {
                running--;
            }
        });
    }

    private void fill(NewChunk place, AssembleCopy.Builder assemble, Command.Builder swap) {
        CompletableFuture.allOf(place.getCopiesList().stream()
                        .map(server ->
                                registry.server(server).order(Order.newBuilder().setAssemble(assemble)))
                        .toArray(CompletableFuture<?>[]::new))
                .whenComplete((done, failure) -> {
                    if (failure != null) {
                        pause(FsException.from(failure));
                        swap.setSeal(ChunkIds.newBuilder().addChunks(assemble.getChunk()));
                    } else {
                        // One move that cannot be done must not slow all the others.
                        retry = new Retry(context, FIRST_PAUSE);
                    }
                    context.log().submit(swap, outcome -> {
                        running--;
                        round();
                    });
                });
    }

    private static long bytes(List<Extent> extents) {
        return extents.stream().mapToLong(Extent::getLength).sum();
    }

    private void pause(FsException reason) {
        LOG.info("Defragmenting and repacking wait a while: {}", reason.getMessage());
        obstacle = "Repacking waits: " + reason.getMessage();
        retry.failed();
        context.state().hintReclaim();
    }
}
