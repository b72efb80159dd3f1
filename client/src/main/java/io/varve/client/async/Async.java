package io.varve.client.async;

import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** What {@link CompletableFuture} lacks: steps that throw {@link FsException}, and loops. */
public final class Async {
    private static final CompletableFuture<Void> DONE = CompletableFuture.completedFuture(null);

    private Async() {}

    @FunctionalInterface
    public interface Step<T> {
        CompletableFuture<T> start() throws FsException;
    }

    @FunctionalInterface
    public interface NextStep<A, T> {
        CompletableFuture<T> start(A previous) throws FsException;
    }

    public static CompletableFuture<Void> done() {
        return DONE;
    }

    /** Whatever the step throws, even an Error, becomes the failure of the future. */
    public static <T> CompletableFuture<T> start(Step<T> step) {
        try {
            return step.start();
        } catch (Throwable e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    /** For {@code thenCompose}. */
    public static <A, T> Function<A, CompletableFuture<T>> checked(NextStep<A, T> step) {
        return previous -> start(() -> step.start(previous));
    }

    /** For {@code exceptionallyCompose}. The step throws the failure again if it cannot recover. */
    public static <T> Function<Throwable, CompletableFuture<T>> recovering(NextStep<FsException, T> step) {
        return failure -> start(() -> step.start(FsException.from(failure)));
    }

    /** As try and finally: the second step follows the first however that ends, and its own failure wins. */
    public static <T> CompletableFuture<T> andFinally(Step<T> first, Step<Void> second) {
        CompletableFuture<T> outcome = start(first);
        return ended(outcome).thenCompose(none -> start(second)).thenCompose(none -> outcome);
    }

    /** Succeeds when the future ends, whether or not that succeeds. */
    public static CompletableFuture<Void> ended(CompletableFuture<?> future) {
        return future.handle((value, failure) -> null);
    }

    /** A while loop, which ends at the first failure. Rounds that end at once do not deepen the stack. */
    public static CompletableFuture<Void> repeatWhile(BooleanSupplier condition, Step<Void> round) {
        CompletableFuture<Void> unfinished = runUntilAWait(condition, round);
        if (unfinished == null) {
            return DONE;
        }
        CompletableFuture<Void> loop = new CompletableFuture<>();
        continueAfter(unfinished, condition, round, loop);
        return loop;
    }

    public static <A> CompletableFuture<Void> forEach(List<A> items, NextStep<A, Void> step) {
        Iterator<A> remaining = items.iterator();
        return repeatWhile(remaining::hasNext, () -> step.start(remaining.next()));
    }

    /** Completes on the process's timer thread, or at once if there is no time to wait. */
    public static CompletableFuture<Void> pause(Environment environment, Duration length) {
        if (length.isZero()) {
            return done();
        }
        CompletableFuture<Void> over = new CompletableFuture<>();
        environment.schedule(length, () -> over.complete(null));
        return over;
    }

    public static <T> void forward(CompletableFuture<T> source, CompletableFuture<T> target) {
        source.whenComplete((value, failure) -> {
            if (failure == null) {
                target.complete(value);
            } else {
                target.completeExceptionally(failure);
            }
        });
    }

    /** Returns the first round that has not succeeded at once, or null at the loop's end. */
    private static @Nullable CompletableFuture<Void> runUntilAWait(BooleanSupplier condition, Step<Void> round) {
        try {
            while (condition.getAsBoolean()) {
                CompletableFuture<Void> running = round.start();
                if (!running.isDone() || running.isCompletedExceptionally()) {
                    return running;
                }
            }
            return null;
        } catch (Throwable e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private static void continueAfter(
            CompletableFuture<Void> running,
            BooleanSupplier condition,
            Step<Void> round,
            CompletableFuture<Void> loop) {
        running.whenComplete((none, failure) -> {
            if (failure != null) {
                loop.completeExceptionally(failure);
                return;
            }
            CompletableFuture<Void> unfinished = runUntilAWait(condition, round);
            if (unfinished == null) {
                loop.complete(null);
            } else {
                continueAfter(unfinished, condition, round, loop);
            }
        });
    }
}
