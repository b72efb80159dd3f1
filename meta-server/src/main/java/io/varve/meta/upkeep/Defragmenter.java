package io.varve.meta.upkeep;

import io.varve.meta.apply.Outcome;
import io.varve.meta.namespace.ExtentMap;
import io.varve.meta.state.InodeTable;
import io.varve.meta.stored.ChunkIds;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.NewChunk;
import io.varve.meta.stored.Relocate;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.AssembleCopy;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Order;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Has chunk servers write scattered runs of a file again, in one piece, and then points the file at that. */
final class Defragmenter {
    private static final Logger LOG = LoggerFactory.getLogger(Defragmenter.class);
    private static final int MAX_AT_ONCE = 2;

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Placement placement;
    private final Queue<Survey.Scattered> queue = new ArrayDeque<>();
    private final Retry retry;
    private int running;

    Defragmenter(LeaderContext context, ServerRegistry registry, Placement placement) {
        this.context = context;
        this.registry = registry;
        this.placement = placement;
        retry = new Retry(context, Duration.ofSeconds(30));
    }

    /** A survey made while moves are under way may be stale, and is ignored; the end of a move asks for another. */
    void offer(List<Survey.Scattered> runs) {
        if (running == 0) {
            queue.clear();
            queue.addAll(runs);
        }
    }

    void round() {
        while (running < MAX_AT_ONCE && !queue.isEmpty() && !registry.isHeld() && retry.isDue()) {
            try {
                start(queue.remove());
            } catch (FsException e) {
                pause(e);
            }
        }
    }

    private void start(Survey.Scattered run) throws FsException {
        InodeTable inodes = context.state().inodes;
        Inode file = inodes.find(run.inode());
        if (file == null) {
            return;
        }
        List<Extent> extents =
                ExtentMap.within(inodes, file.getContent(), run.start(), run.end(), Survey.MAX_EXTENTS_PER_MOVE);
        long bytes = extents.stream().mapToLong(Extent::getLength).sum();
        if (extents.size() < 2 || bytes > context.settings().blockSize()) {
            return;
        }
        int replication = file.getReplication() != 0
                ? file.getReplication()
                : context.settings().replication();
        NewChunk place = placement.place(replication, bytes, "", List.of());
        if (place.getCopiesCount() < registry.attainable(replication)
                || !place.getCopiesList().stream()
                        .allMatch(id -> registry.server(id).hasRoomFor(2 * bytes))) {
            throw FsException.of(Code.TOO_FEW_SERVERS, "There is no room for all the copies.");
        }
        Sources sources = new Sources(context, registry);
        AssembleCopy.Builder assemble = AssembleCopy.newBuilder();
        for (Extent extent : extents) {
            long start = extent.getChunkOffset();
            assemble.addAllSources(sources.of(extent.getChunk(), start, start + extent.getLength()));
        }
        running++;
        context.log().submit(Command.newBuilder().setAllocate(place), outcome -> {
            if (outcome instanceof Outcome.Done done) {
                long chunk = done.reply().getChunk().getChunk();
                fill(
                        place,
                        assemble.setChunk(chunk),
                        Relocate.newBuilder()
                                .setInode(run.inode())
                                .addAllExtents(extents)
                                .setChunk(chunk));
            } else {
                running--;
            }
        });
    }

    private void fill(NewChunk place, AssembleCopy.Builder assemble, Relocate.Builder relocate) {
        CompletableFuture.allOf(place.getCopiesList().stream()
                        .map(server ->
                                registry.server(server).order(Order.newBuilder().setAssemble(assemble)))
                        .toArray(CompletableFuture<?>[]::new))
                .whenComplete((done, failure) -> {
                    Command.Builder end = Command.newBuilder().setRelocate(relocate);
                    if (failure != null) {
                        pause(FsException.from(failure));
                        end.setSeal(ChunkIds.newBuilder().addChunks(relocate.getChunk()));
                    }
                    context.log().submit(end, outcome -> {
                        running--;
                        round();
                    });
                });
    }

    private void pause(FsException reason) {
        LOG.info("Defragmenting waits a while: {}", reason.getMessage());
        retry.failed();
        context.state().hintReclaim();
    }
}
