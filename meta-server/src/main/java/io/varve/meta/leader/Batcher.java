package io.varve.meta.leader;

import io.varve.meta.apply.CommandLog;
import io.varve.meta.apply.Commands;
import io.varve.meta.apply.Outcome;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Batch;
import io.varve.meta.stored.Command;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.meta.Expiry;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Puts commands into the log, one entry at a time: all that arrive while one is being synced share the next.
 *
 * <p>A committed entry also proves that no other leader had been elected when it was sent. Since a new leader changes
 * nothing for {@link #TENURE} and a margin, this one may answer from its own state for that long after the sending.
 */
final class Batcher implements CommandLog {
    static final Duration TENURE = Duration.ofMillis(400);

    private static final int MAX_ENTRY_BYTES = 1 << 20;

    private final Environment environment;
    private final Group group;
    private final int incarnation;
    private final IntSupplier featureLevel;
    private final Consumer<Throwable> onFailure;
    private final Queue<Submitted> queue = new ArrayDeque<>();
    private @Nullable List<Submitted> inFlight;
    private boolean confirmationWanted;
    private long entriesSent;
    private long entriesApplied;
    private Expiry tenure;
    /** What the entry in flight earns if it is committed. */
    private Expiry nextTenure;

    private record Submitted(Command command, Consumer<Outcome> whenApplied) {}

    Batcher(
            Environment environment,
            Group group,
            int incarnation,
            IntSupplier featureLevel,
            Consumer<Throwable> onFailure) {
        this.environment = environment;
        this.featureLevel = featureLevel;
        this.group = group;
        this.incarnation = incarnation;
        this.onFailure = onFailure;
        tenure = Expiry.now(environment);
        nextTenure = tenure;
    }

    @Override
    public void submit(Command.Builder command, Consumer<Outcome> whenApplied) {
        queue.add(new Submitted(command.build(), whenApplied));
        send();
    }

    /** What to give {@link #confirm} for a call that has just arrived. */
    long ticket() {
        return entriesSent + 1;
    }

    /**
     * Whether the state is certain to hold all that was committed before the call arrived. If not, an entry is sent to
     * find out. The ticket is what lets calls through when a commit takes longer than the tenure.
     */
    boolean confirm(long ticket) {
        if (group.isAlone() || entriesApplied >= ticket || !tenure.hasPassed()) {
            return true;
        }
        confirmationWanted |= ticket > entriesSent;
        send();
        return false;
    }

    boolean wrote(Batch batch) {
        return batch.getIncarnation() == incarnation;
    }

    /** The task runs before the next entry is sent, so that what it submits can share that. */
    void apply(MetaState state, Batch batch, Runnable afterwards) {
        List<Submitted> submitted = Objects.requireNonNull(inFlight);
        tenure = nextTenure;
        entriesApplied++;
        Commands.apply(
                state,
                batch,
                (outcome, index) -> submitted.get(index).whenApplied().accept(outcome));
        afterwards.run();
        inFlight = null;
        if (!queue.isEmpty() || confirmationWanted) {
            send();
        }
    }

    private void send() {
        if (inFlight != null) {
            return;
        }
        confirmationWanted = false;
        inFlight = new ArrayList<>();
        Batch.Builder batch = Batch.newBuilder()
                .setFeatureLevel(featureLevel.getAsInt())
                .setIncarnation(incarnation)
                .setTimeNanos(environment.currentTimeNanos());
        for (int bytes = 0; bytes < MAX_ENTRY_BYTES && !queue.isEmpty(); ) {
            Submitted next = queue.remove();
            inFlight.add(next);
            batch.addCommands(next.command());
            bytes += next.command().getSerializedSize();
        }
        entriesSent++;
        nextTenure = Expiry.after(environment, TENURE);
        group.append(batch.build()).whenComplete((committed, failure) -> {
            if (failure != null) {
                onFailure.accept(failure);
            }
        });
    }
}
