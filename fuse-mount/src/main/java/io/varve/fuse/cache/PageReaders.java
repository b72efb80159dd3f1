package io.varve.fuse.cache;

import io.varve.protocol.error.FsException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;

/**
 * The threads that may be reading an open file's pages. read(2) takes a page first and the file's size second, so one
 * that is preempted in between must get past that point before the size may grow over the page's padding.
 */
final class PageReaders {
    private static final int UNCHECKED_CALLERS = 4096;

    private final FileHolders holders;
    /** Those that have asked about the file. Some have no descriptor that /proc shows, as a loop device has none. */
    private final Set<Integer> callers = ConcurrentHashMap.newKeySet();

    private volatile int checkAt = UNCHECKED_CALLERS;

    PageReaders(FileHolders holders) {
        this.holders = holders;
    }

    void add(KernelThread thread) {
        if (callers.size() >= checkAt) {
            forgetGone();
        }
        callers.add(thread.id());
    }

    void opening(KernelThread thread) {
        add(thread);
        holders.opening(thread.id());
    }

    /** Returns when each thread that could be reading now has passed the test. */
    void awaitAll(Predicate<KernelThread> test) throws FsException {
        KernelThread.awaitAll(suspects().stream().map(KernelThread::fromNow).toList(), test);
    }

    Set<Integer> suspects() {
        forgetGone();
        Set<Integer> suspects = holders.busyThreads(callers);
        suspects.addAll(callers);
        return suspects;
    }

    private void forgetGone() {
        callers.removeIf(thread -> thread != 0 && !Procfs.exists(thread));
        checkAt = Math.max(UNCHECKED_CALLERS, 2 * callers.size());
    }
}
