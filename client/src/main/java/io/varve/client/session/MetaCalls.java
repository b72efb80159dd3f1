package io.varve.client.session;

import io.varve.client.async.Async;
import io.varve.client.async.SerialExecutor;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Sends requests to the leader, and again on each new connection until one is answered or its deadline has passed. A
 * change keeps one slot and sequence number through all its tries, by which the leader applies it only once.
 */
final class MetaCalls {
    private final Environment environment;
    private final SerialExecutor background;
    private final SessionKeeper keeper;
    private final MetaCache cache;
    private final Duration patience;
    private final Slots slots;

    MetaCalls(
            Environment environment,
            SerialExecutor background,
            SessionKeeper keeper,
            MetaCache cache,
            Duration patience) {
        this.environment = environment;
        this.background = background;
        this.keeper = keeper;
        this.cache = cache;
        this.patience = patience;
        slots = new Slots(background);
    }

    CompletableFuture<Answer> ask(MetaRequest.Builder question, long deadlineNanos) {
        PendingCall call = new PendingCall(question, false, deadlineNanos);
        return call.start(call::tryUntilAnswered);
    }

    /** Failing the returned future withdraws the change: if it takes effect at all, it does so before any later one. */
    CompletableFuture<Answer> change(MetaRequest.Builder change, long deadlineNanos) {
        PendingCall call = new PendingCall(change, true, deadlineNanos);
        call.result.exceptionally(failure -> {
            background.execute(call::withdraw);
            return null;
        });
        return call.start(() -> slots.withSlot(change, call::tryUntilAnswered));
    }

    /** Runs on the background executor, except where it says otherwise. */
    private final class PendingCall {
        final CompletableFuture<Answer> result = new CompletableFuture<>();
        private final MetaRequest.Builder request;
        private final boolean isChange;
        private final long deadlineNanos;
        private SessionKeeper.@Nullable Link unansweredOn;
        private boolean wasSent;

        PendingCall(MetaRequest.Builder request, boolean isChange, long deadlineNanos) {
            this.request = request;
            this.isChange = isChange;
            this.deadlineNanos = deadlineNanos;
        }

        CompletableFuture<Answer> start(Async.Step<Void> tries) {
            background.execute(() -> Async.start(tries).exceptionally(failure -> {
                result.completeExceptionally(failure);
                return null;
            }));
            return result;
        }

        CompletableFuture<Void> tryUntilAnswered() {
            return Async.repeatWhile(() -> !result.isDone(), this::tryOnce);
        }

        /** The leader drops a connection's waiting changes when the connection closes. */
        void withdraw() {
            if (unansweredOn != null) {
                keeper.drop(unansweredOn);
            }
        }

        private CompletableFuture<Void> tryOnce() throws FsException {
            if (keeper.isClosed()) {
                throw FsException.of(
                        wasSent && isChange ? Code.UNREACHABLE : Code.EBADF, "The client has been closed.");
            }
            SessionKeeper.Link link = keeper.link();
            if (link == null) {
                if (nanosLeft() <= 0) {
                    throw FsException.of(
                            Code.UNREACHABLE, "Gave up after %d s. %s", patience.toSeconds(), keeper.lastFailure());
                }
                return keeper.awaitLink(Duration.ofNanos(nanosLeft()));
            }
            if (isChange && request.getSession() != 0 && request.getSession() != link.session()) {
                throw FsException.of(
                        Code.SESSION_EXPIRED,
                        "This client was out of touch for so long that its write leases and locks were taken away.");
            }
            wasSent = true;
            unansweredOn = link;
            return background
                    .await(Async.start(() -> send(link)))
                    .exceptionallyCompose(thrown -> Async.start(() -> failed(link, thrown)));
        }

        private CompletableFuture<Void> send(SessionKeeper.Link link) {
            if (!keeper.isNode()) {
                keeper.handles.addTo(request);
            }
            MetaRequest sent = request.setSession(link.session()).build();
            CompletableFuture<MetaReply> reply = new CompletableFuture<>();
            // Chained before the call is made, so that it runs on the event loop as the reply arrives. That is how the
            // cache sees replies and recalls in their true order.
            CompletableFuture<Void> absorbed = reply.thenAccept(received -> {
                if (!received.getOpened().getSignature().isEmpty()) {
                    keeper.handles.opened(received.getOpened());
                }
                result.complete(cache.absorb(sent, received));
            });
            link.connection().call(sent, MetaReply.parser(), SessionKeeper.CALL_LIMIT, reply);
            return absorbed;
        }

        /** Returns normally if the call is to be tried again. */
        private CompletableFuture<Void> failed(SessionKeeper.Link link, Throwable thrown) throws FsException {
            unansweredOn = null;
            FsException failure = FsException.from(thrown);
            if (!(thrown instanceof FsException) && !(thrown.getCause() instanceof FsException)) {
                // This process failed while it sent the request or read the reply, so the cache may have missed a
                // change.
                keeper.drop(link);
                FsException unknown =
                        FsException.of(Code.UNREACHABLE, "The call failed in the client: %s", failure.getMessage());
                unknown.initCause(failure.getCause());
                throw unknown;
            }
            if (!SessionKeeper.isTransient(failure)) {
                throw failure;
            }
            keeper.drop(link);
            if (nanosLeft() < 0) {
                throw failure;
            }
            return Async.done();
        }

        private long nanosLeft() {
            return deadlineNanos - environment.nanoTime();
        }
    }
}
