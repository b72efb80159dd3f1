package io.varve.client.session;

import com.google.protobuf.ByteString;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.meta.Expiry;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Binding;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ListDirectory;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Attributes and names held under read leases. The leader sends replies and recalls in the order of the changes that
 * they describe, and they are applied here in order of arrival, so what is cached is never older than what was seen.
 *
 * <p>The kernel keeps what it is told for a short time, and cannot safely be made to forget. So each {@link Stat} that is
 * handed out pins its inode for that time, and a recall is answered only when the pin has run out and the {@link
 * OuterCache} has dealt with the kernel's callers that are running late.
 */
public final class MetaCache {
    private static final long PIN_NANOS = Duration.ofMillis(100).toNanos();
    /** The kernel rounds its timeouts up to a tick, and starts them when the caller wakes. */
    private static final long PIN_SLACK_NANOS = Duration.ofMillis(25).toNanos();
    /** An inode that others are changing gets no pins for a while, so that only their first change waits. */
    private static final long CONTENDED_NANOS = Duration.ofSeconds(3).toNanos();

    private static final int MAX_NAMES = 200_000;
    static final long ABSENT = 0;

    /** Guarded by this monitor, as is all that {@link Delegations} keeps. They outlive the leases. */
    final Predictions predictions = new Predictions();

    private final Environment environment;
    private final Map<Long, Leased> leased = new HashMap<>();
    private final Deadlines pins = new Deadlines();
    private final Deadlines contended = new Deadlines();
    private final Map<Long, Unsaved> unsaved = new HashMap<>();
    private int names;
    private long lastLease = Stat.NO_LEASE;
    private Expiry validUntil;

    /** What this client has written to a file and not yet committed. The mtime is another if that has been set since. */
    public record Unsaved(long end, long bytes, long writtenNanos, long mtimeNanos) {}

    /** A cached look-up; the stat is null where the name is known to be absent. */
    public record Found(@Nullable Stat stat) {}

    /** With the caller, whose permission the leader has checked. */
    private record PageKey(Caller caller, ListDirectory request) {}

    private record Page(List<Binding> entries, boolean hasAttributes, boolean last) {}

    private static final class Leased {
        final long number;
        Attributes attributes;
        Map<ByteString, Long> bindings = Map.of();
        /** The leader's answers to listings, until the directory changes. */
        Map<PageKey, Page> pages = Map.of();

        /** Every name in the directory is among the bindings. */
        boolean complete;

        Leased(long number, Attributes attributes) {
            this.number = number;
            this.attributes = attributes;
        }
    }

    MetaCache(Environment environment) {
        this.environment = environment;
        validUntil = Expiry.now(environment);
    }

    public synchronized @Nullable Stat stat(long inode) {
        Leased known = valid(inode);
        return known == null ? null : handOut(known.attributes, 0);
    }

    /** With deferred changes, but without unsaved writes. */
    public synchronized @Nullable Attributes committed(long inode) {
        Leased known = valid(inode);
        return known == null ? null : predictions.applyTo(known.attributes);
    }

    public synchronized @Nullable Found lookup(long directory, ByteString name) {
        Long inode = binding(directory, name);
        if (inode != null && inode == ABSENT) {
            return new Found(null);
        }
        Leased child = inode == null ? null : leased.get(inode);
        return child == null ? null : new Found(handOut(child.attributes, directory));
    }

    /** Null unless this caller has asked the same before, and all in the answer is still leased. */
    public synchronized @Nullable DirectoryPage list(Caller caller, ListDirectory request) {
        long id = request.getDirectory().getInode();
        Leased directory = valid(id);
        Page page =
                directory == null || predictions.covers(id) ? null : directory.pages.get(new PageKey(caller, request));
        if (page == null) {
            return null;
        }
        Pins pinned = new Pins(id);
        List<DirectoryEntry> entries = new ArrayList<>(page.entries().size());
        for (Binding entry : page.entries()) {
            Leased child = page.hasAttributes() ? leased.get(entry.getInode()) : null;
            if (page.hasAttributes() && child == null) {
                return null;
            }
            entries.add(new DirectoryEntry(
                    entry.getName(),
                    entry.getInode(),
                    entry.getType(),
                    child == null ? null : pinned.handOut(child.attributes)));
        }
        return new DirectoryPage(entries, page.last());
    }

    public synchronized void setUnsaved(long inode, @Nullable Unsaved writes) {
        unsaved.compute(inode, (key, old) -> writes);
    }

    /** Whether the leader has confirmed the session lately. */
    public synchronized boolean isCurrent() {
        return !validUntil.hasPassed();
    }

    /** The inode, {@link #ABSENT}, or null if that is not known. */
    synchronized @Nullable Long binding(long directory, ByteString name) {
        Leased parent = valid(directory);
        Long inode = parent == null ? null : parent.bindings.get(name);
        boolean wouldBeListed = name.size() <= Limits.NAME_BYTES && !name.equals(InodeNumbers.SNAPSHOT_LIST_NAME);
        return inode == null && parent != null && parent.complete && wouldBeListed ? Long.valueOf(ABSENT) : inode;
    }

    synchronized long leaseOf(long inode) {
        Leased known = valid(inode);
        return known == null ? Stat.NO_LEASE : known.number;
    }

    /** For an inode that a deferred change makes. The leader grants its lease when that is logged. */
    synchronized void adopt(Attributes made) {
        keep(made);
    }

    /** For a deferred change. */
    synchronized void rebind(Name name, long inode) {
        predictions.begin(name);
        bind(name.getInode().getInode(), name.getName(), inode);
    }

    /** As the leader would have answered a change that is deferred. */
    synchronized Answer answer(MetaReply.Builder reply, long inode, long directory, long session) {
        Attributes known = Objects.requireNonNull(leased.get(inode)).attributes;
        return new Answer(
                reply.addInodes(predictions.applyTo(known)).build(), List.of(handOut(known, directory)), session);
    }

    synchronized Answer absorb(MetaRequest request, MetaReply reply) {
        if (request.hasConcat() || request.hasRemoveTree()) {
            // Its reply does not list the thousands of names that may have gone.
            clear();
        }
        for (Attributes attributes : reply.getInodesList()) {
            if (attributes.getLeased()) {
                keep(attributes);
            } else {
                forget(attributes.getHandle().getInode());
            }
        }
        for (Binding binding : reply.getBindingsList()) {
            if (!predictions.covers(binding.getDirectory(), binding.getName())) {
                bind(binding.getDirectory(), binding.getName(), binding.getInode());
            }
        }
        // Only changes have a sequence number.
        if (request.getSequence() != 0) {
            reply.getInodesList()
                    .forEach(changed -> dropPages(changed.getHandle().getInode()));
            reply.getBindingsList().forEach(changed -> dropPages(changed.getDirectory()));
        } else if (request.hasList()) {
            keepPage(request, reply);
        }
        if (request.hasDeferred()) {
            return new Answer(reply, List.of(), request.getSession());
        }
        long directory =
                reply.getBindingsCount() == 0 ? 0 : reply.getBindings(0).getDirectory();
        return new Answer(
                reply,
                reply.getInodesList().stream().map(new Pins(directory)::handOut).toList(),
                request.getSession());
    }

    /** Returns how long the kernel may still use what it was told about these inodes. */
    synchronized Duration recall(List<Long> inodes) {
        long now = environment.nanoTime();
        long waitNanos = 0;
        for (long inode : inodes) {
            forget(inode);
            contended.set(inode, now + CONTENDED_NANOS, now);
            waitNanos = Math.max(waitNanos, pins.nanosLeft(inode, now));
        }
        return Duration.ofNanos(waitNanos);
    }

    /** Returns how long the kernel may still use anything that it was told. */
    synchronized Duration clear() {
        leased.clear();
        names = 0;
        validUntil = Expiry.now(environment);
        return Duration.ofNanos(pins.longestNanosLeft(environment.nanoTime()));
    }

    /** The lease must count from when the renewal was sent, which is before the leader began to count. */
    synchronized void renew(Expiry lease) {
        validUntil = lease;
    }

    private @Nullable Leased valid(long inode) {
        return isCurrent() ? leased.get(inode) : null;
    }

    private void keep(Attributes attributes) {
        long inode = attributes.getHandle().getInode();
        Leased known = leased.computeIfAbsent(inode, key -> new Leased(++lastLease, attributes));
        known.attributes = attributes;
        known.complete |=
                Modes.isDirectory(attributes.getMode()) && attributes.getSize() == 0 && !predictions.covers(inode);
    }

    private void keepPage(MetaRequest request, MetaReply reply) {
        long id = request.getList().getDirectory().getInode();
        Leased directory = leased.get(id);
        // Below feature level 2, deleting a snapshot recalls nothing inside it.
        if (directory != null && InodeNumbers.snapshotOf(id) == 0 && reply.getBindingsCount() > 0) {
            if (directory.pages.isEmpty()) {
                directory.pages = new HashMap<>();
            }
            Page old = directory.pages.put(
                    new PageKey(request.getCaller(), request.getList()),
                    new Page(reply.getBindingsList(), reply.getInodesCount() > 1, reply.getLastPage()));
            names += reply.getBindingsCount() - (old == null ? 0 : old.entries().size());
        }
    }

    private void dropPages(long directory) {
        Leased known = leased.get(directory);
        if (known != null && !known.pages.isEmpty()) {
            known.pages.values().forEach(page -> names -= page.entries().size());
            known.pages = Map.of();
        }
    }

    private void bind(long directoryId, ByteString name, long inode) {
        if (names >= MAX_NAMES) {
            leased.values().forEach(known -> {
                known.bindings = Map.of();
                known.pages = Map.of();
                known.complete = false;
            });
            names = 0;
        }
        Leased directory = leased.get(directoryId);
        if (directory != null) {
            if (directory.bindings.isEmpty()) {
                directory.bindings = new HashMap<>();
            }
            names += directory.bindings.put(name, inode) == null ? 1 : 0;
        }
    }

    private void forget(long inode) {
        dropPages(inode);
        Leased old = leased.remove(inode);
        names -= old == null ? 0 : old.bindings.size();
    }

    private Stat handOut(Attributes attributes, long directory) {
        return new Pins(directory).handOut(attributes);
    }

    /** Pins what is handed out at one moment from one directory. The clocks are read once, which counts in a listing. */
    private final class Pins {
        private final long now = environment.nanoTime();
        private final boolean leaseLasts = validUntil.nanosLeft() >= PIN_NANOS + PIN_SLACK_NANOS;
        private final long namesUntilNanos;

        Pins(long directory) {
            namesUntilNanos = pin(directory, leased.get(directory));
        }

        Stat handOut(Attributes attributes) {
            long inode = attributes.getHandle().getInode();
            Unsaved writes = unsaved.get(inode);
            Leased lease = leased.get(inode);
            Attributes predicted = predictions.applyTo(attributes);
            return new Stat(
                    writes == null ? predicted : overlay(predicted, writes),
                    pin(inode, lease),
                    namesUntilNanos,
                    lease == null ? Stat.NO_LEASE : lease.number);
        }

        private long pin(long inode, @Nullable Leased lease) {
            if (lease == null || !leaseLasts || contended.nanosLeft(inode, now) > 0) {
                return now;
            }
            pins.set(inode, now + PIN_NANOS + PIN_SLACK_NANOS, now);
            return now + PIN_NANOS;
        }
    }

    private static Attributes overlay(Attributes committed, Unsaved writes) {
        long size = Math.max(committed.getSize(), writes.end());
        return committed.toBuilder()
                .setSize(size)
                .setAllocated(Math.min(size, committed.getAllocated() + writes.bytes()))
                .setMtimeNanos(writes.mtimeNanos())
                .setCtimeNanos(Math.max(committed.getCtimeNanos(), writes.writtenNanos()))
                .build();
    }
}
