package io.varve.fuse.cache;

import io.varve.protocol.error.FsException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/**
 * The threads that may be reading an open file's pages. read(2) takes a page first and the file's size second, so one
 * that is preempted in between must get past that point before the size may grow over the page's padding.
 */
final class PageReaders {
    private static final int MAX_THREADS = 4096;

    private final Supplier<Procfs.Holders> search;
    private final Set<Integer> threads = ConcurrentHashMap.newKeySet();
    /** Whether a thread may have read without a word to the mount. */
    private volatile boolean incomplete;

    PageReaders(Supplier<Procfs.Holders> search) {
        this.search = search;
    }

    void add(KernelThread thread) {
        if (threads.size() < MAX_THREADS) {
            threads.add(thread.id());
        } else {
            incomplete = true;
        }
    }

    /** For when the attributes have had a timeout, during which reads of cached pages do not reach the mount. */
    void mayHaveMissedSome() {
        incomplete = true;
    }

    /** Returns when no thread can still be about to copy from a page that was dropped before the call. */
    void awaitAll() throws FsException {
        List<KernelThread> awaited =
                takeSuspects().stream().map(KernelThread::fromNow).toList();
        KernelThread.awaitAll(awaited, KernelThread::hasRun);
        threads.removeIf(thread -> thread != 0 && !Procfs.exists(thread));
    }

    /** Those that only possibly have the file open are given once. Any that does will ask before its next read. */
    Set<Integer> takeSuspects() {
        Set<Integer> suspects = new HashSet<>();
        if (incomplete) {
            incomplete = false;
            Procfs.Holders holders = search.get();
            threads.addAll(holders.certain());
            suspects.addAll(holders.possible());
        }
        suspects.addAll(threads);
        return suspects;
    }
}
