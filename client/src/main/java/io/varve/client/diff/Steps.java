package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.EnumSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Runs the steps of an update, so many at a time that their changes share entries of the log. A step that fails is
 * reported once, with its path; what depends on it is left out. All of it runs where the waiter resumes calls.
 */
final class Steps {
    private static final int AT_ONCE = Limits.SESSION_SLOTS;

    /** These concern one path. Any other failure ends the update. */
    private static final Set<Code> REFUSALS = EnumSet.of(
            Code.EPERM,
            Code.EACCES,
            Code.EDQUOT,
            Code.EROFS,
            Code.EBUSY,
            Code.ENOENT,
            Code.EEXIST,
            Code.ENOTEMPTY,
            Code.ENOTDIR,
            Code.EISDIR,
            Code.EMLINK,
            Code.ENAMETOOLONG);

    private final Waiter waiter;
    private final UpdateListener listener;
    private final ClusterPath top;

    /** The latest starts first, which makes a walk go depth first and so hold few listings. */
    private final Deque<Runnable> waiting = new ArrayDeque<>();

    /** What follows on work that has ended. Run from a queue, it does not deepen the stack with each level of a tree. */
    private final Deque<Runnable> ended = new ArrayDeque<>();

    private int running;
    private boolean advancing;
    private @Nullable FsException fatal;

    /** Stands for a failure that has been dealt with. */
    private static final class Reported extends RuntimeException {
        private static final long serialVersionUID = 1;

        Reported() {
            super(null, null, false, false);
        }
    }

    /** @param top what messages call the top of the tree */
    Steps(Waiter waiter, UpdateListener listener, ClusterPath top) {
        this.waiter = waiter;
        this.listener = listener;
        this.top = top;
    }

    /** A step must not wait for another, which might never get its turn. */
    <T> CompletableFuture<T> run(Node subject, Async.Step<T> step) {
        CompletableFuture<T> result = new CompletableFuture<>();
        waiting.push(() -> waiter.await(Async.start(() -> {
                    requireGoingOn();
                    return step.start();
                }))
                .whenComplete((value, failure) -> afterwards(() -> {
                    running--;
                    if (failure == null) {
                        result.complete(value);
                    } else {
                        report(subject, FsException.from(failure));
                        result.completeExceptionally(new Reported());
                    }
                })));
        advance();
        return result;
    }

    /** Starts the work on the items in their order, and ends when all of it has. It fails only if the update must end. */
    <A> CompletableFuture<Void> each(Collection<A> items, Async.NextStep<A, Void> work) {
        Iterator<A> rest = items.iterator();
        List<CompletableFuture<Void>> workers = new ArrayList<>();
        while (workers.size() < AT_ONCE && rest.hasNext()) {
            workers.add(Async.repeatWhile(
                    () -> fatal == null && rest.hasNext(), () -> settle(Async.start(() -> work.start(rest.next())))));
        }
        CompletableFuture<Void> result = new CompletableFuture<>();
        CompletableFuture.allOf(workers.toArray(CompletableFuture<?>[]::new))
                .whenComplete((all, none) -> afterwards(() ->
                        Async.forward(fatal == null ? Async.done() : CompletableFuture.failedFuture(fatal), result)));
        return result;
    }

    /** Runs the parts one after another, each even if the one before was refused. */
    CompletableFuture<Void> inTurn(List<Async.Step<Void>> parts) {
        return Async.forEach(parts, part -> each(List.of(part), Async.Step::start));
    }

    private CompletableFuture<Void> settle(CompletableFuture<Void> work) {
        return work.exceptionally(thrown -> {
            FsException failure = FsException.from(thrown);
            if (fatal == null && !(failure.getCause() instanceof Reported)) {
                fatal = failure;
            }
            return null;
        });
    }

    private void requireGoingOn() throws FsException {
        waiter.checkInterrupt();
        if (fatal != null) {
            throw fatal;
        }
    }

    private void report(Node subject, FsException failure) {
        if (fatal != null) {
            return;
        }
        ClusterPath path = top.resolve(subject.path());
        FsException named = FsException.of(failure.code(), "%s: %s", Quoting.of(path.toBytes()), failure.getMessage());
        named.initCause(failure.getCause());
        try {
            if (!REFUSALS.contains(failure.code())) {
                throw named;
            }
            listener.refused(named);
        } catch (FsException | RuntimeException e) {
            fatal = FsException.from(e);
        }
    }

    private void afterwards(Runnable task) {
        ended.add(task);
        advance();
    }

    private void advance() {
        if (advancing) {
            return;
        }
        advancing = true;
        while (!ended.isEmpty() || (running < AT_ONCE && !waiting.isEmpty())) {
            if (ended.isEmpty()) {
                running++;
                waiting.pop().run();
            } else {
                ended.remove().run();
            }
        }
        advancing = false;
    }
}
