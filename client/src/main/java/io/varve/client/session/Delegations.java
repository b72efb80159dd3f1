package io.varve.client.session;

import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Takes and returns delegations, and keeps the changes that are deferred under them in order with all of the client's
 * other calls. Safe for several threads: the cache's monitor guards it.
 */
public final class Delegations {
    private static final Duration TICK = Duration.ofMillis(50);

    /** With the tick, a new file's name is on its way within 200 ms. */
    private static final long HOLD_NANOS = Duration.ofMillis(150).toNanos();

    /** Others wait for a holder that dies, so a delegation is taken only while files come this often, and kept no longer. */
    private static final long IDLE_NANOS = Duration.ofSeconds(1).toNanos();

    private final MetaSession session;
    private final MetaCache cache;
    private final Deferral deferral;
    private final InodeSupply numbers = new InodeSupply();
    private final ChangeQueue queue;
    private final DelegatedInodes delegated;
    private final LocalNameChanges names;
    private final LocalAttributeChanges attributes;
    private final OrdinaryChanges underWay;
    private volatile Runnable hurryWrites = () -> {};
    private long usedNanos;
    private boolean holding;
    private boolean returning;
    private boolean ticking;

    /** A file that has been created; the second is null unless that is deferred. */
    public record Created(Answer answer, @Nullable NewFile deferred) {}

    Delegations(MetaSession session, Deferral deferral) {
        this.session = session;
        this.deferral = deferral;
        cache = session.cache();
        queue = new ChangeQueue(session, isWriteback(), numbers);
        delegated = new DelegatedInodes(cache);
        names = new LocalNameChanges(session, queue, delegated, numbers, isWriteback());
        attributes = new LocalAttributeChanges(session, queue, delegated, isWriteback());
        underWay = new OrdinaryChanges(cache, delegated);
        usedNanos = session.environment.nanoTime() - IDLE_NANOS;
    }

    public boolean isWriteback() {
        return deferral == Deferral.WRITEBACK;
    }

    /** The task runs whenever somebody starts to wait for deferred changes. */
    public void whenAwaited(Runnable task) {
        hurryWrites = task;
    }

    public LostChanges losses() {
        return queue.losses;
    }

    /** How many deferred changes have been neither logged nor lost. */
    public int pendingChanges() {
        synchronized (cache) {
            return queue.size();
        }
    }

    public long lostChanges() {
        synchronized (cache) {
            return queue.lostChanges();
        }
    }

    /** Makes and opens a file. */
    public CompletableFuture<Created> create(Waiter waiter, MetaRequest.Builder request) {
        LocalNameChanges.Made made = tryDeferring(request, names::make);
        return made != null
                ? CompletableFuture.completedFuture(new Created(made.answer(), made.file()))
                : session.change(waiter, request).thenApply(answer -> new Created(answer, null));
    }

    /** For any other make, a link, a removal or a rename. */
    public CompletableFuture<Answer> changeNames(Waiter waiter, MetaRequest.Builder request) {
        Answer answer = isWriteback() ? tryDeferring(request, names::change) : null;
        return answer != null ? CompletableFuture.completedFuture(answer) : session.change(waiter, request);
    }

    /** Whether {@link #deferAttributes} would take the change now. */
    public boolean canDeferAttributes(MetaRequest.Builder request) {
        synchronized (cache) {
            return holding && attributes.canTake(request.build());
        }
    }

    /** Null if it cannot be deferred. The file's earlier writes must have their places already. */
    public @Nullable Answer deferAttributes(MetaRequest.Builder request) {
        return tryDeferring(request, attributes::take);
    }

    /** Completes when the deferred changes to the inode, or to its names, have been logged or lost. The future is shared. */
    public CompletableFuture<Void> settle(long inode) {
        synchronized (cache) {
            if (!cache.predictions.covers(inode)) {
                return Async.done();
            }
        }
        return settle(List.of(inode));
    }

    /** What fsync(2) waits for. Under writeback that is every change so far, but for the names of other open files. */
    public CompletableFuture<Void> settleForSync(long inode) {
        return isWriteback() ? settle(List.of(inode)) : settle(inode);
    }

    public CompletableFuture<Void> settleAll() {
        return settle(null);
    }

    /** Completes when the leader would answer the question as if nothing had been deferred. */
    CompletableFuture<Void> beforeAsking(MetaRequest.Builder question) {
        if (deferral == Deferral.NONE) {
            return Async.done();
        }
        // umount(8) asks for the space, and nothing later reaches a mount before that command has returned.
        if (question.hasSummarize()
                || question.hasPolicy()
                || question.hasCheckTree()
                || question.hasListTrash()
                || question.hasDifference()
                || (question.hasSpace() && isWriteback())) {
            return settleAll();
        }
        List<Handle> subjects = question.hasSpace() ? List.of() : Requests.handles(question);
        if (question.hasLookup()) {
            synchronized (cache) {
                if (!cache.predictions.affectLookup(
                        subjects.get(0).getInode(), question.getLookup().getName())) {
                    return Async.done();
                }
            }
        }
        return subjects.isEmpty() ? Async.done() : settle(subjects.get(0).getInode());
    }

    /** Makes a change that is not deferred, after those that it depends on. */
    CompletableFuture<Answer> inOrder(
            Waiter waiter, MetaRequest.Builder request, Supplier<CompletableFuture<Answer>> send) {
        // Deferred commits wait for chunks.
        if (deferral == Deferral.NONE || request.hasAllocate() || request.hasSeal()) {
            return send.get();
        }
        OrdinaryChanges.Change change;
        boolean waits;
        synchronized (cache) {
            change = underWay.begin(request);
            waits = queue.size() > 0
                    && (isWriteback()
                            || change.inodes == null
                            || change.inodes.stream().anyMatch(cache.predictions::covers));
        }
        return Async.start(() -> waiter.awaitShared(waits ? settle(change.inodes) : Async.done())
                        .thenCompose(Async.checked(settled -> {
                            if (!request.hasCommit() && !request.hasLock()) {
                                queue.losses.requireNone(request.getCaller());
                            }
                            askForDelegations(change, request);
                            return send.get();
                        })))
                .whenComplete((answer, failure) -> ended(change, request, answer, failure));
    }

    /** Stops deferring, has all that is deferred logged, and then returns every delegation. */
    void giveBack() {
        if (isWriteback()) {
            flushHeld(file -> true);
        }
        synchronized (cache) {
            delegated.returnAll();
            underWay.outdateAll();
            holding = false;
            if (returning) {
                return;
            }
            returning = true;
        }
        // If this fails, the leader asks again when it needs them.
        settleAll()
                .thenCompose(settled ->
                        session.send(MetaRequest.newBuilder().setReturnDelegations(Empty.getDefaultInstance())))
                .whenComplete((answer, failure) -> {
                    synchronized (cache) {
                        returning = false;
                    }
                });
    }

    private <T> @Nullable T tryDeferring(MetaRequest.Builder request, Function<MetaRequest, @Nullable T> change) {
        T result;
        boolean full;
        synchronized (cache) {
            if (!holding || queue.size() >= Limits.DEFERRED_CHANGES || queue.losses.stop(request.getCaller())) {
                return null;
            }
            result = underWay.overlap(request) ? null : change.apply(request.build());
            if (result != null) {
                usedNanos = session.environment.nanoTime();
            }
            full = delegated.isFull();
        }
        if (full) {
            giveBack();
        }
        return result;
    }

    private void askForDelegations(OrdinaryChanges.Change change, MetaRequest.Builder request) {
        if (isWriteback()
                ? Requests.changedNames(request).isEmpty() || request.hasConcat() || request.hasPut()
                : !request.hasMake()) {
            return;
        }
        synchronized (cache) {
            long now = session.environment.nanoTime();
            boolean busy = isWriteback() || now - usedNanos < IDLE_NANOS;
            if (isWriteback() || request.getMake().getOpen()) {
                usedNanos = now;
            }
            if (busy && !returning && session.isNode() && session.featureLevel() >= FeatureLevel.SECOND) {
                change.outdated = false;
                request.setWantsDelegations(true).setWantedInodeNumbers(numbers.wanted());
            }
        }
    }

    private void ended(
            OrdinaryChanges.Change change,
            MetaRequest.Builder request,
            @Nullable Answer answer,
            @Nullable Throwable failure) {
        boolean startsTicking;
        boolean full;
        synchronized (cache) {
            underWay.end(change, request);
            if (answer != null) {
                numbers.add(answer.reply().getReservedInodeNumbers());
                holding |= answer.reply().getDelegationsCount() > 0;
            }
            if (answer != null && !change.outdated) {
                delegated.accept(answer, request.getCaller());
            } else if (failure != null && mayStillTakeEffect(FsException.from(failure))) {
                // Only a later change's reply shows that it is over, so only that may bring a delegation.
                delegated.forgetAll();
                underWay.outdateAll();
                holding |= request.getWantsDelegations();
            }
            startsTicking = holding && !ticking;
            ticking |= holding;
            full = delegated.isFull();
        }
        if (startsTicking) {
            session.background.schedule(TICK, this::tick);
        }
        if (full) {
            giveBack();
        }
    }

    private static boolean mayStillTakeEffect(FsException failure) {
        return failure.code() == Code.EINTR || SessionKeeper.isTransient(failure);
    }

    private CompletableFuture<Void> settle(@Nullable List<Long> inodes) {
        Predicate<NewFile> involved =
                file -> inodes == null || inodes.contains(file.inode) || inodes.contains(file.directory);
        if (isWriteback()) {
            flushHeld(involved);
        }
        CompletableFuture<Void> settled;
        synchronized (cache) {
            queue.held().release(involved);
            settled = queue.barrier();
        }
        if (!settled.isDone()) {
            hurryWrites.run();
            queue.moveOn();
        }
        return settled;
    }

    /** So that their names do not reach the log without what has been written so far. */
    private void flushHeld(Predicate<NewFile> which) {
        List<NewFile> files;
        synchronized (cache) {
            files = queue.held().matching(which);
        }
        files.forEach(file -> file.flush.run());
    }

    private void tick() {
        long now = session.environment.nanoTime();
        Predicate<NewFile> old = file -> now - file.madeNanos >= HOLD_NANOS;
        if (isWriteback()) {
            flushHeld(old);
        }
        boolean idle;
        boolean goesOn;
        synchronized (cache) {
            if (!queue.held().matching(old).isEmpty()) {
                queue.held().release(old);
            }
            queue.markDue();
            idle = holding && queue.size() == 0 && now - usedNanos >= IDLE_NANOS;
            ticking = holding || queue.size() > 0;
            goesOn = ticking;
        }
        if (goesOn) {
            session.background.schedule(TICK, this::tick);
        }
        queue.moveOn();
        if (idle) {
            giveBack();
        }
    }
}
