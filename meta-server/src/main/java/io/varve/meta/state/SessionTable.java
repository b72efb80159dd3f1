package io.varve.meta.state;

import io.varve.meta.stored.Session;
import io.varve.meta.stored.Slot;
import io.varve.meta.stored.Superblock;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Registered clients, the last reply in each of their slots, and their write leases. */
public final class SessionTable {
    private final Map<Long, Registered> sessions = new TreeMap<>();
    private final Map<Long, Long> writeLeases;

    private record Registered(Session identity, Map<Integer, Slot> slots) {}

    SessionTable(Superblock block) {
        block.getSessionsList().forEach(this::begin);
        writeLeases = new HashMap<>(block.getWriteLeasesMap());
    }

    /** For a session that has begun already, it changes only whether that may be caching. */
    public void begin(Session session) {
        sessions.merge(
                session.getId(),
                new Registered(session.toBuilder().clearSlots().build(), new HashMap<>(session.getSlotsMap())),
                (known, again) -> new Registered(
                        known.identity().toBuilder()
                                .setCaching(session.getCaching())
                                .build(),
                        known.slots()));
    }

    void end(long session) {
        sessions.remove(session);
        writeLeases.values().removeIf(holder -> holder == session);
    }

    /** Without its slots. */
    public @Nullable Session find(long session) {
        Registered registered = sessions.get(session);
        return registered == null ? null : registered.identity();
    }

    public List<Session> all() {
        return sessions.values().stream().map(Registered::identity).toList();
    }

    /** The reply that this very request has already had, or null if it is new. */
    public @Nullable MetaReply earlierReply(MetaRequest request) throws FsException {
        Registered registered = sessions.get(request.getSession());
        if (registered == null) {
            throw expired();
        }
        Slot slot = registered.slots().getOrDefault(request.getSlot(), Slot.getDefaultInstance());
        if (request.getSequence() > slot.getSequence()
                && Integer.compareUnsigned(request.getSlot(), Limits.SESSION_SLOTS) < 0) {
            return null;
        }
        if (request.getSequence() != slot.getSequence() || !slot.hasReply()) {
            throw FsException.of(Code.MALFORMED, "The request's slot is invalid, or has moved on to a later one.");
        }
        return slot.getReply();
    }

    public void remember(MetaRequest request, MetaReply reply) {
        Objects.requireNonNull(sessions.get(request.getSession()))
                .slots()
                .put(
                        request.getSlot(),
                        Slot.newBuilder()
                                .setSequence(request.getSequence())
                                .setReply(reply)
                                .build());
    }

    /** Zero if nobody holds it. */
    public long writeLeaseHolder(long inode) {
        return writeLeases.getOrDefault(inode, 0L);
    }

    /** The holder of each file's, by inode. Callers only read it. */
    public Map<Long, Long> writeLeases() {
        return writeLeases;
    }

    public void grantWriteLease(long inode, long session) {
        writeLeases.put(inode, session);
    }

    public void releaseWriteLease(long inode, long session) {
        writeLeases.remove(inode, session);
    }

    public static FsException expired() {
        return FsException.of(Code.SESSION_EXPIRED, "The client's session has expired.");
    }

    void save(Superblock.Builder block) {
        sessions.values()
                .forEach(session ->
                        block.addSessions(session.identity().toBuilder().putAllSlots(session.slots())));
        block.putAllWriteLeases(writeLeases);
    }
}
