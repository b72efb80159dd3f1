package io.varve.fuse.cache;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/**
 * Searches /proc for the processes that have one file open for reading. A process inherits descriptors only when it
 * starts, so one that lacks the file is <i>cleared</i>, and not examined again until it opens it.
 */
final class FileHolders {
    private static final int SELF = (int) ProcessHandle.current().pid();
    private static final int MAX_OPENERS = 4096;

    private final long inode;
    /** The processes that have opened the file since the last search. When it is full, any may have. */
    private final Set<Integer> openers = ConcurrentHashMap.newKeySet();

    /** Each with its {@link Procfs#identity}, since ids are reused. */
    private final Map<Integer, Object> cleared = new HashMap<>();

    private final Set<Integer> uncleared = new HashSet<>();
    private final Set<Integer> holders = new HashSet<>();
    private long listedAtForks = -1;
    private volatile boolean searched;

    FileHolders(long inode) {
        this.inode = inode;
    }

    boolean hasSearched() {
        return searched;
    }

    /** The thread must already be among the callers that a search is given. */
    void opening(int thread) {
        if (searched && openers.size() < MAX_OPENERS) {
            openers.add(Procfs.processOf(thread));
        }
    }

    /**
     * The threads that are not asleep, of the holders, and of processes that could not be examined.
     *
     * @param callers a live view of the threads that have asked about the file. Their processes are not cleared, since
     *     a descriptor appears only some time after the answer to its open
     */
    synchronized Set<Integer> busyThreads(Collection<Integer> callers) {
        searched = true;
        takeInOpeners();
        takeInNewProcesses();
        Set<Integer> calling = callers.stream().map(Procfs::processOf).collect(Collectors.toSet());
        Set<Integer> found = new HashSet<>();
        for (int process : List.copyOf(uncleared)) {
            List<Integer> busy = Procfs.busyThreads(process);
            if (busy.isEmpty() && (calling.contains(process) || holders.contains(process))) {
                continue;
            }
            Object identity = Procfs.identity(process);
            Procfs.Holding holding = Procfs.holding(process, inode);
            if (holding != Procfs.Holding.NO) {
                found.addAll(busy);
            }
            if (holding == Procfs.Holding.YES) {
                holders.add(process);
            } else if (holding != Procfs.Holding.CHANGING && !calling.contains(process)) {
                holders.remove(process);
                uncleared.remove(process);
                cleared.put(process, identity);
            }
        }
        return found;
    }

    private void takeInOpeners() {
        List<Integer> taken = List.copyOf(openers);
        taken.forEach(openers::remove);
        // The rest were added just now, and count towards having filled the set.
        if (taken.size() + openers.size() >= MAX_OPENERS) {
            uncleared.addAll(cleared.keySet());
            cleared.clear();
        }
        for (int process : taken) {
            if (cleared.remove(process) != null) {
                uncleared.add(process);
            }
        }
    }

    private void takeInNewProcesses() {
        long forks = Procfs.forks();
        if (forks >= 0 && forks == listedAtForks) {
            return;
        }
        listedAtForks = forks;
        Set<Integer> all = new HashSet<>(Procfs.processes());
        all.remove(SELF);
        holders.retainAll(all);
        cleared.entrySet().removeIf(entry -> !entry.getValue().equals(Procfs.identity(entry.getKey())));
        uncleared.clear();
        all.stream().filter(process -> !cleared.containsKey(process)).forEach(uncleared::add);
    }
}
