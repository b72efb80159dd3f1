package io.varve.client.session;

import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.identity.Signer;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Renew;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * The signed handles that a client still uses: those of its open files, and the latest that it has named. It has them signed
 * again before they expire and when the secret changes. Callers keep the handles that they have, and each request carries
 * the later signatures beside them. A node's handles are not signed, so it holds none.
 */
final class HeldHandles {
    private static final long RENEW_NANOS = Limits.HANDLE_LIFE.dividedBy(6).toNanos();
    private static final int MAX_RECENT = 1024;
    private static final int MAX_PER_RENEWAL = 4096;
    private static final int MAX_PER_REQUEST = 64;

    private final Environment environment;
    /** By inode, with one for each way in which the file is open. */
    private final ListMultimap<Long, Held> opened =
            MultimapBuilder.linkedHashKeys().arrayListValues(1).build();
    /** Least recently used first. They serve a mount's root and working directories, which no look-up refreshes. */
    private final Map<Long, Held> recent = new LinkedHashMap<>(16, 0.75f, true);
    /** Zero below feature level 2. */
    private long keyRevision;

    static final class Held {
        private Handle handle;
        private long signedNanos;
        private long revision;
        private boolean renewed;

        private Held(Handle handle, long signedNanos, long revision) {
            this.handle = handle;
            this.signedNanos = signedNanos;
            this.revision = revision;
        }
    }

    /** What one renewal of the session asks for. */
    record Batch(List<Held> held, long revision) {}

    HeldHandles(Environment environment) {
        this.environment = environment;
    }

    synchronized void opened(Handle handle) {
        List<Held> ways = opened.get(handle.getInode());
        ways.removeIf(old ->
                old.handle.getReadable() == handle.getReadable() && old.handle.getWritable() == handle.getWritable());
        ways.add(new Held(handle, environment.nanoTime(), keyRevision));
    }

    synchronized void addTo(MetaRequest.Builder request) {
        request.clearRenewedHandles();
        for (Handle handle : Requests.handles(request)) {
            if (handle.getSignature().isEmpty()) {
                continue;
            }
            List<Held> later = new ArrayList<>(opened.get(handle.getInode()));
            if (later.isEmpty() && !handle.getReadable() && !handle.getWritable()) {
                Held known = use(handle);
                if (known.renewed) {
                    later.add(known);
                }
            }
            for (Held held : later) {
                if (keyRevision != 0
                        && !held.handle.equals(handle)
                        && request.getRenewedHandlesCount() < MAX_PER_REQUEST) {
                    request.addRenewedHandles(held.handle);
                }
            }
        }
    }

    /** Adds those that are due to the renewal. */
    synchronized Batch ask(Renew.Builder renew) {
        long now = environment.nanoTime();
        List<Held> due = Stream.concat(
                        opened.values().stream()
                                .filter(held -> held.revision != keyRevision || now - held.signedNanos > RENEW_NANOS),
                        recent.values().stream().filter(held -> held.revision != keyRevision))
                .limit(keyRevision == 0 ? 0 : MAX_PER_RENEWAL)
                .toList();
        due.forEach(held -> renew.addHandles(held.handle));
        if (due.isEmpty()) {
            renew.setKeyRevision(keyRevision);
        }
        return new Batch(due, keyRevision);
    }

    synchronized void answered(Batch batch, MetaReply reply) {
        for (int i = 0; i < Math.min(batch.held().size(), reply.getRenewedHandlesCount()); i++) {
            Held held = batch.held().get(i);
            held.handle = reply.getRenewedHandles(i);
            held.signedNanos = environment.nanoTime();
            held.revision = batch.revision();
            held.renewed = true;
        }
        keyRevision = reply.getLeadership().getKeys().getRevision();
    }

    /** Drops the handles of files that have been closed. One that is opened again meanwhile has a new entry, which stays. */
    void dropClosed(SessionEvents files) {
        List<Map.Entry<Long, Held>> before;
        synchronized (this) {
            before = ImmutableListMultimap.copyOf(opened).entries().asList();
        }
        if (!before.isEmpty()) {
            files.whichOpen(before.stream().map(Map.Entry::getKey).distinct().toList())
                    .thenApply(Set::copyOf)
                    .thenAccept(open -> {
                        synchronized (this) {
                            before.stream()
                                    .filter(entry -> !open.contains(entry.getKey()))
                                    .forEach(entry -> opened.remove(entry.getKey(), entry.getValue()));
                        }
                    });
        }
    }

    private Held use(Handle handle) {
        Held known = recent.get(handle.getInode());
        if (known == null || Signer.claimedExpiry(handle) > Signer.claimedExpiry(known.handle)) {
            known = new Held(handle, environment.nanoTime(), keyRevision);
            recent.put(handle.getInode(), known);
        }
        if (recent.size() > MAX_RECENT) {
            recent.remove(recent.keySet().iterator().next());
        }
        return known;
    }
}
