package io.varve.fuse.cache;

import com.google.common.collect.Comparators;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * The answers whose timeouts may outlast the client's promise. The kernel starts a timeout only when the caller runs
 * again, so an answer is kept here until its caller is known to have run, and the timeout has passed from then.
 *
 * <p>A recall <i>revokes</i> the answers about its inodes. A directory with a revoked answer on record is <i>closed</i>:
 * its attributes are withheld, and without them the kernel uses no name in it.
 */
final class TimeoutGrants {
    /** A caller that runs this soon needs no record: the client delays a recall by this plus {@link #ROUNDING_NANOS}. */
    private static final long PROMPT_NANOS = Duration.ofMillis(5).toNanos();
    /** The kernel rounds a timeout up by at most two ticks, and a tick is at most 10 ms. */
    private static final long ROUNDING_NANOS = Duration.ofMillis(20).toNanos();

    /** Answers whose caller is not yet known to have run, by the thread's id. */
    private final Map<Integer, Grant> unconfirmed = new HashMap<>();

    /** Answers whose caller has run, but too late, or that were revoked. They stay until their timeout has passed. */
    private final List<Grant> late = new ArrayList<>();

    private volatile boolean anyRevoked;

    enum Kind {
        ATTRIBUTES,
        ENTRY,
        LISTING
    }

    /** The directories that were closed, and a future that completes when the other revoked answers have timed out. */
    record Revoked(Set<Long> closed, CompletableFuture<Void> harmless) {}

    private static final class Grant {
        final KernelThread caller;
        final Kind kind;
        final long madeNanos = System.nanoTime();
        final Set<Long> directories = new HashSet<>(2);
        final Set<Long> attributesOf = new HashSet<>(2);
        final CompletableFuture<Void> ended = new CompletableFuture<>();
        long timeoutNanos;
        long endNanos;
        boolean revoked;

        Grant(KernelThread caller, Kind kind) {
            this.caller = caller;
            this.kind = kind;
        }
    }

    /**
     * The times are read under the lock, so an answer is either seen by a revocation or has no time left. Unless the result
     * is {@link Timeouts#NONE}, sweeps must follow until they leave nothing.
     */
    synchronized Timeouts grant(KernelThread caller, Kind kind, long directory, Stat stat, boolean attributes) {
        Duration left = stat.attributesTimeLeft();
        // A name keeps its timeout when it is moved to a directory that has no lease, so the inode's lease must cover
        // it.
        Duration name = kind == Kind.ATTRIBUTES ? Duration.ZERO : Comparators.min(left, stat.nameTimeLeft());
        Timeouts timeouts = new Timeouts(attributes ? left : Duration.ZERO, name);
        if (timeouts.equals(Timeouts.NONE) || !caller.isSeen()) {
            return Timeouts.NONE;
        }
        Grant grant = unconfirmed.get(caller.id());
        if (grant == null || !grant.caller.equals(caller)) {
            cameBack(caller);
            grant = new Grant(caller, kind);
            unconfirmed.put(caller.id(), grant);
        }
        grant.timeoutNanos = Math.max(grant.timeoutNanos, left.toNanos());
        if (!name.isZero() || kind == Kind.LISTING) {
            grant.directories.add(directory);
        }
        if (attributes) {
            grant.attributesOf.add(stat.inode());
        }
        return timeouts;
    }

    /** From now until its names have expired, the directory is closed. */
    synchronized void revokeNames(long directory) {
        revoke(grant -> grant.directories.contains(directory));
    }

    /** For an inode that the kernel does not have yet, and so cannot be told about. */
    synchronized Revoked revokeAttributes(long inode) {
        Predicate<Grant> carries = grant -> grant.attributesOf.contains(inode);
        // A listed inode is reached only through its directory, so closing that is enough. A caller that looked one up
        // uses it directly, and must be waited for.
        return new Revoked(
                revoke(carries.and(grant -> grant.kind == Kind.LISTING)),
                ends(carries.and(grant -> grant.kind == Kind.ENTRY)));
    }

    /** Returns the inodes whose attributes must be expired. */
    synchronized Set<Long> revokeAll() {
        Set<Long> inodes = revoke(grant -> true);
        all().forEach(grant -> inodes.addAll(grant.attributesOf));
        return inodes;
    }

    /** A name that this mount moves keeps its timeout. Returns whether that closes the new directory. */
    synchronized boolean renamed(long from, long to) {
        all().filter(grant -> grant.directories.contains(from)).forEach(grant -> grant.directories.add(to));
        return isClosed(to);
    }

    /** Whether the kernel may hold a name in the directory that is no longer true. */
    boolean isClosed(long directory) {
        if (!anyRevoked) {
            return false;
        }
        synchronized (this) {
            long now = System.nanoTime();
            return Stream.concat(unconfirmed.values().stream(), late.stream().filter(grant -> grant.endNanos - now > 0))
                    .anyMatch(grant -> grant.revoked && grant.directories.contains(directory));
        }
    }

    void awaitOpen(KernelThread caller, long directory) throws FsException {
        if (isClosed(directory)) {
            cameBack(caller);
            for (long start = System.nanoTime(); isClosed(directory); ) {
                KernelThread.pause(start, "a thread that looked into directory " + directory);
            }
        }
    }

    /** Looks for callers that have run, and forgets what has expired. Returns whether anything is left. */
    boolean sweep() {
        List<Grant> waiting;
        synchronized (this) {
            waiting = List.copyOf(unconfirmed.values());
        }
        List<Grant> returned =
                waiting.stream().filter(grant -> grant.caller.hasReturned()).toList();
        List<Grant> expired;
        boolean anyLeft;
        synchronized (this) {
            for (Grant grant : returned) {
                if (unconfirmed.remove(grant.caller.id(), grant)) {
                    confirm(grant);
                }
            }
            long now = System.nanoTime();
            expired = late.stream().filter(grant -> grant.endNanos - now <= 0).toList();
            late.removeIf(grant -> grant.endNanos - now <= 0);
            anyRevoked = all().anyMatch(grant -> grant.revoked);
            anyLeft = !unconfirmed.isEmpty() || !late.isEmpty();
        }
        expired.forEach(grant -> grant.ended.complete(null));
        return anyLeft;
    }

    private synchronized void cameBack(KernelThread caller) {
        Grant last = unconfirmed.remove(caller.id());
        if (last != null) {
            confirm(last);
        }
    }

    private void confirm(Grant grant) {
        long now = System.nanoTime();
        if (grant.revoked || now - grant.madeNanos > PROMPT_NANOS) {
            grant.endNanos = now + grant.timeoutNanos + ROUNDING_NANOS;
            late.add(grant);
        }
    }

    /** Returns the directories that this closes. */
    private Set<Long> revoke(Predicate<Grant> which) {
        Set<Long> directories = new HashSet<>();
        all().filter(which).forEach(grant -> {
            grant.revoked = true;
            anyRevoked = true;
            directories.addAll(grant.directories);
        });
        return directories;
    }

    private CompletableFuture<Void> ends(Predicate<Grant> which) {
        revoke(which);
        return CompletableFuture.allOf(
                all().filter(which).map(grant -> grant.ended).toArray(CompletableFuture<?>[]::new));
    }

    private Stream<Grant> all() {
        return Stream.concat(unconfirmed.values().stream(), late.stream());
    }
}
