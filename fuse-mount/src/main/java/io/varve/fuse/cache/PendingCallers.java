package io.varve.fuse.cache;

import io.varve.protocol.error.FsException;
import java.util.List;
import java.util.stream.Stream;

/** Callers that have been answered, or are about to be, and on whose thread the kernel has yet to act on that answer. */
final class PendingCallers {
    private static final int MAX_UNCHECKED = 16;

    private List<KernelThread> threads = List.of();

    synchronized void add(KernelThread caller) {
        cameBack(caller);
        boolean check = threads.size() > MAX_UNCHECKED;
        threads = Stream.concat(threads.stream().filter(old -> !check || !old.hasReturned()), Stream.of(caller))
                .toList();
    }

    /** A thread that sends another request has acted on its earlier answers. A read-ahead may still lack one. */
    synchronized void cameBack(KernelThread caller) {
        if (!threads.isEmpty() && caller.isSeen()) {
            threads = threads.stream()
                    .filter(old -> old.id() != caller.id() || !old.isAnswered())
                    .toList();
        }
    }

    boolean haveRun() {
        return current().stream().allMatch(KernelThread::hasRun);
    }

    /** Returns when the callers so far have set the size, though they may still be cutting pages. */
    void awaitRun() throws FsException {
        List<KernelThread> awaited = current();
        if (!awaited.isEmpty()) {
            KernelThread.awaitAll(awaited, KernelThread::hasRun);
        }
    }

    /** Returns when the callers so far are done with their answers. */
    void awaitReturned() throws FsException {
        List<KernelThread> awaited = current();
        KernelThread.awaitAll(awaited, KernelThread::hasReturned);
        synchronized (this) {
            threads = threads.stream().filter(old -> !awaited.contains(old)).toList();
        }
    }

    private synchronized List<KernelThread> current() {
        return threads;
    }
}
