package io.varve.client.session;

import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Renew;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The signed handles of the files that a client has open. It has them signed
 * again before they expire and when the secret changes. Callers keep the handles that they have, and each request carries
 * the later signatures beside them. A node's handles are not signed, so it holds none.
 */
final class HeldHandles {
    private static final long RENEW_NANOS = Limits.HANDLE_LIFE.dividedBy(6).toNanos();

    private static final int MAX_PER_RENEWAL = 4096;
    private static final int MAX_PER_REQUEST = 64;

    private final Environment environment;
    /** By inode, with one for each way in which the file is open. */
    private final ListMultimap<Long, Held> opened =
            MultimapBuilder.linkedHashKeys().arrayListValues(1).build();

    /** Zero below feature level 2. */
    private long keyRevision;

    static final class Held {
        private Handle handle;
        private long signedNanos;
        private long revision;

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
            for (Held held : opened.get(handle.getInode())) {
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
        List<Held> due = opened.values().stream()
                .filter(held -> held.revision != keyRevision || now - held.signedNanos > RENEW_NANOS)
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
}
