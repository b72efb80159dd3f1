package io.varve.meta.state;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import io.varve.meta.stored.HeldLock;
import io.varve.meta.stored.Superblock;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Lock;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The flock and fcntl locks of the whole cluster. */
public final class LockTable {
    private static final int MAX_LOCKS_PER_FILE = 10_000;
    private static final int MAX_LOCKS_PER_SESSION = 100_000;
    private static final int MAX_LOCKS = 500_000;

    private final Map<Long, List<HeldLock>> byInode = new TreeMap<>();
    private final Multiset<Long> bySession = HashMultiset.create();

    LockTable(Superblock block) {
        block.getLocksList()
                .forEach(
                        held -> byInode.computeIfAbsent(held.getLock().getFile().getInode(), none -> new ArrayList<>())
                                .add(held));
        block.getLocksList().forEach(held -> bySession.add(held.getSession()));
    }

    public @Nullable HeldLock conflict(long session, Lock wanted) {
        if (wanted.getKind() == Lock.Kind.UNLOCK) {
            return null;
        }
        for (HeldLock held : on(wanted)) {
            Lock other = held.getLock();
            if (other.getFlock() == wanted.getFlock()
                    && !sameOwner(held, session, wanted)
                    && other.getStart() <= wanted.getLast()
                    && wanted.getStart() <= other.getLast()
                    && (other.getKind() == Lock.Kind.EXCLUSIVE || wanted.getKind() == Lock.Kind.EXCLUSIVE)) {
                return held;
            }
        }
        return null;
    }

    /** Unlocking can split a lock in two, so it has a limit as well, but a higher one. */
    public boolean hasRoomFor(long session, Lock wanted) {
        int slack = wanted.getKind() == Lock.Kind.UNLOCK ? 2 : 1;
        return (on(wanted).size() < MAX_LOCKS_PER_FILE * slack
                        && bySession.count(session) < MAX_LOCKS_PER_SESSION * slack
                        && bySession.size() < MAX_LOCKS * slack)
                || (wanted.getStart() == 0 && wanted.getKind() == Lock.Kind.UNLOCK);
    }

    /** Replaces whatever the owner holds in the range, splitting and merging its other locks as POSIX asks. */
    public void set(long session, Lock wanted) {
        List<HeldLock> kept = new ArrayList<>();
        long start = wanted.getStart();
        long last = wanted.getLast();
        for (HeldLock held : on(wanted)) {
            Lock other = held.getLock();
            if (!sameOwner(held, session, wanted)
                    || other.getStart() - 1 > wanted.getLast()
                    || wanted.getStart() - 1 > other.getLast()) {
                kept.add(held);
            } else if (other.getKind() == wanted.getKind()) {
                start = Math.min(start, other.getStart());
                last = Math.max(last, other.getLast());
            } else {
                if (other.getStart() < wanted.getStart()) {
                    kept.add(held(session, other, other.getStart(), wanted.getStart() - 1));
                }
                if (other.getLast() > wanted.getLast()) {
                    kept.add(held(session, other, wanted.getLast() + 1, other.getLast()));
                }
            }
        }
        if (wanted.getKind() != Lock.Kind.UNLOCK) {
            kept.add(held(session, wanted, start, last));
        }
        bySession.setCount(
                session, bySession.count(session) + kept.size() - on(wanted).size());
        byInode.compute(wanted.getFile().getInode(), (inode, old) -> kept.isEmpty() ? null : kept);
    }

    public Stream<HeldLock> all() {
        return byInode.values().stream().flatMap(List::stream);
    }

    public void dropInode(long inode) {
        byInode.getOrDefault(inode, List.of()).forEach(held -> bySession.remove(held.getSession()));
        byInode.remove(inode);
    }

    void dropSession(long session) {
        byInode.values().forEach(locks -> locks.removeIf(held -> held.getSession() == session));
        byInode.values().removeIf(List::isEmpty);
        bySession.setCount(session, 0);
    }

    void save(Superblock.Builder block) {
        byInode.values().forEach(block::addAllLocks);
    }

    private List<HeldLock> on(Lock lock) {
        return byInode.getOrDefault(lock.getFile().getInode(), List.of());
    }

    private static boolean sameOwner(HeldLock held, long session, Lock lock) {
        return held.getSession() == session
                && held.getLock().getOwner() == lock.getOwner()
                && held.getLock().getFlock() == lock.getFlock();
    }

    private static HeldLock held(long session, Lock lock, long start, long last) {
        return HeldLock.newBuilder()
                .setSession(session)
                .setLock(lock.toBuilder()
                        .setFile(Handle.newBuilder().setInode(lock.getFile().getInode()))
                        .setStart(start)
                        .setLast(last))
                .build();
    }
}
