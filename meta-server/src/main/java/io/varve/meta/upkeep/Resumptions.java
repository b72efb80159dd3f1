package io.varve.meta.upkeep;

import io.varve.meta.stored.ChunkIds;
import io.varve.meta.stored.Command;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Lifts the hold on deleting when an admin asks. Unknown chunks are then deleted, so those that are parts of known ones
 * must have been adopted first.
 */
final class Resumptions {
    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Inventories inventories;
    private final PartRecovery recovery;
    private final Repairs repairs;
    private final Consumer<ServerDescriptor> onChange;
    private final Queue<Request> waiting = new ArrayDeque<>();
    private boolean settling;

    private record Request(boolean force, BooleanSupplier isAwaited, CompletableFuture<Void> done) {}

    Resumptions(
            LeaderContext context,
            ServerRegistry registry,
            Inventories inventories,
            PartRecovery recovery,
            Repairs repairs,
            Consumer<ServerDescriptor> onChange) {
        this.context = context;
        this.registry = registry;
        this.inventories = inventories;
        this.recovery = recovery;
        this.repairs = repairs;
        this.onChange = onChange;
    }

    CompletableFuture<Void> add(boolean force, BooleanSupplier isAwaited) {
        Request request = new Request(force, isAwaited, new CompletableFuture<>());
        waiting.add(request);
        tick();
        return request.done();
    }

    void tick() {
        waiting.removeIf(request -> !request.isAwaited().getAsBoolean());
        if (!waiting.isEmpty() && !settling && isIdle()) {
            settling = true;
            // An entry that does nothing, after which all that the inventories have found is applied.
            context.log().submit(Command.newBuilder().setSeal(ChunkIds.getDefaultInstance()), outcome -> {
                settling = false;
                if (!waiting.isEmpty() && isIdle() && !recovery.round()) {
                    answer(waiting.remove());
                }
            });
        }
    }

    private boolean isIdle() {
        return inventories.isIdle() && recovery.isIdle() && repairs.hasAssessedAll();
    }

    private void answer(Request request) {
        String risk = request.force() || !registry.isHeld() || repairs.unavailable() == 0 ? null : risk();
        if (risk != null) {
            request.done().completeExceptionally(FsException.of(Code.EBUSY, "Some data cannot be read, and %s.", risk));
            return;
        }
        context.log().submit(Command.newBuilder().setHold(false), outcome -> {
            for (ServerDescriptor server : registry.all()) {
                server.mayDropUnknownCopies = server.isUp();
                server.inventoryDueNanos = context.now();
                onChange.accept(server);
            }
            request.done().complete(null);
        });
    }

    private @Nullable String risk() {
        for (ServerDescriptor server : registry.all()) {
            if (!server.isUp() && !server.superseded && !server.isLeaving()) {
                return server.info.getName()
                        + ", which is down, may have the parts that make it whole; start or decommission it first";
            }
        }
        return recovery.mayHaveStrayParts()
                ? "too few of its parts have been found; start the chunk servers that joined after the backup, or give the data up with --force"
                : null;
    }
}
