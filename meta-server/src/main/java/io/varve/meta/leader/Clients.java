package io.varve.meta.leader;

import com.google.protobuf.ByteString;
import io.varve.meta.state.SessionTable;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Session;
import io.varve.meta.trust.AuthorityRotation;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Peer;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Attached;
import io.varve.protocol.wire.Callback;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Which sessions are connected, and when the others have been silent for too long. */
final class Clients implements AuthorityRotation.Sessions {
    private static final Logger LOG = LoggerFactory.getLogger(Clients.class);
    /** Beyond a read lease, and beyond the tenure in which an old leader could still have renewed one. */
    private static final Duration LEASE_AND_MARGIN =
            Limits.LEASE.plus(Batcher.TENURE).plusMillis(200);

    private static final Duration SILENCE_WHILE_OTHERS_WAIT = Duration.ofSeconds(6);
    private static final Duration LONGEST_SILENCE = Duration.ofSeconds(45);
    private static final int MAX_SESSIONS = 20_000;

    private final LeaderContext context;
    private final long startedNanos;
    private final Map<Connection, ClientLink> byConnection = new LinkedHashMap<>();
    private final Map<Long, ClientLink> bySession = new HashMap<>();
    /** Sessions that may hold read leases from an earlier leader. */
    private final Set<Long> inherited = new HashSet<>();

    private final Set<Long> ending = new HashSet<>();
    private final Set<Long> losingCache = new HashSet<>();
    /** The sessions that there were at this revision of the keys. Later ones must not hold a rotation up for ever. */
    private Set<Long> renewingHandles = Set.of();

    private long renewingRevision;

    /** Sessions that end as soon as their caches have expired. */
    private final Map<Long, CompletableFuture<Void>> evicted = new LinkedHashMap<>();

    Clients(LeaderContext context) {
        this.context = context;
        startedNanos = context.now();
        sessions().all().stream().filter(Session::getCaching).forEach(session -> inherited.add(session.getId()));
    }

    boolean inheritedLeasesAreGone() {
        return inherited.isEmpty() || context.hasPassed(LEASE_AND_MARGIN, startedNanos);
    }

    @Nullable
    ClientLink linkOf(Connection connection) {
        return byConnection.get(connection);
    }

    ClientLink requireLink(Call call, MetaRequest request) throws FsException {
        ClientLink link = linkOf(call.connection());
        if (link == null || link.session != request.getSession()) {
            throw SessionTable.expired();
        }
        return link;
    }

    List<ClientLink> connected() {
        return bySession.values().stream()
                .filter(link -> link.connection.isOpen())
                .toList();
    }

    @Override
    public List<String> ofLastRelease() {
        return connected().stream()
                .filter(link -> link.software.getHighestLevel() < FeatureLevel.SECOND)
                .map(link -> link.connection.toString())
                .toList();
    }

    @Override
    public List<String> withHandlesBefore(long revision) {
        if (revision != renewingRevision) {
            renewingRevision = revision;
            renewingHandles = sessions().all().stream()
                    .filter(Session::hasUid)
                    .map(Session::getId)
                    .collect(Collectors.toSet());
        }
        List<String> behind = new ArrayList<>();
        for (Session session : sessions().all()) {
            ClientLink link = bySession.get(session.getId());
            if (renewingHandles.contains(session.getId()) && (link == null || link.keyRevision < revision)) {
                behind.add(
                        link == null
                                ? "of user " + Integer.toUnsignedString(session.getUid())
                                : link.connection.toString());
            }
        }
        return behind;
    }

    void attach(Call call, MetaRequest request) throws FsException {
        long id = request.getSession();
        Session known = sessions().find(id);
        if (known == null && request.getAttach().getRegister() && id != 0) {
            register(call, request);
            return;
        }
        if (known == null || ending.contains(id) || evicted.containsKey(id)) {
            throw SessionTable.expired();
        }
        ClientLink old = bySession.get(id);
        Session claimed = describe(call.peer(), request);
        if (!known.toBuilder().setCaching(claimed.getCaching()).build().equals(claimed)) {
            throw FsException.of(Code.EACCES, "The session is another user's.");
        }
        if (claimed.getCaching() && (!known.getCaching() || losingCache.contains(id))) {
            register(call, request);
            return;
        }
        if (byConnection.containsKey(call.connection())
                || (old != null && old.attachSequence > request.getSequence())) {
            throw FsException.of(Code.MALFORMED, "The connection or the session is already attached.");
        }
        if (old != null) {
            unlink(old);
            old.connection.close();
        }
        ClientLink link = new ClientLink(call.connection(), request, context.now());
        byConnection.put(link.connection, link);
        bySession.put(id, link);
        inherited.remove(id);
        call.reply(MetaReply.newBuilder()
                .setAttached(Attached.newBuilder()
                        .setBlockSize(context.settings().blockSize())
                        .setNode(call.peer().node())
                        .setExportKey(
                                context.state().level() >= FeatureLevel.SECOND
                                        ? context.state().signer.exportKey(call.peer())
                                        : ByteString.EMPTY)
                        .setEncrypted(context.state().key().getId() != Keys.PLAIN)
                        .setFeatureLevel(context.state().level()))
                .build());
    }

    void detach(ClientLink link, Runnable then) {
        end(link.session, then);
    }

    /** A client may go on trusting its read leases and delegations until they expire, so its session lasts until then. */
    CompletableFuture<Void> evict(long session) {
        ClientLink link = bySession.get(session);
        if (link != null) {
            link.connection.close();
        }
        return evicted.computeIfAbsent(session, none -> new CompletableFuture<>());
    }

    /** Its latest connection to this leader, which may have closed. */
    @Nullable
    ClientLink linkOfSession(long session) {
        return bySession.get(session);
    }

    /** Does nothing if the session is not connected, so the caller repeats it. */
    void tell(long session, Callback.Builder callback) {
        ClientLink link = bySession.get(session);
        if (link != null && link.connection.isOpen()) {
            link.callBack(callback);
        }
    }

    /** Whether the session has been silent for so long that it trusts neither its cache nor its delegations. */
    boolean hasLostCache(long session) {
        ClientLink link = bySession.get(session);
        return link == null ? context.hasPassed(LEASE_AND_MARGIN, startedNanos) : link.cacheGone.isDone();
    }

    /** For a session that holds what another is waiting for. */
    void expireIfSilent(long session) {
        expireAfter(session, SILENCE_WHILE_OTHERS_WAIT);
    }

    void tick() {
        for (ClientLink link : List.copyOf(byConnection.values())) {
            if ((link.caching || !link.connection.isOpen()) && context.hasPassed(LEASE_AND_MARGIN, link.renewedNanos)) {
                // A frozen client's connection stays open. Once it is closed, the client can only return with an empty
                // cache.
                link.connection.close();
                byConnection.remove(link.connection);
                link.cacheGone.complete(null);
            }
        }
        for (long session : List.copyOf(evicted.keySet())) {
            if (hasLostCache(session)) {
                CompletableFuture<Void> ended = Objects.requireNonNull(evicted.remove(session));
                end(session, () -> ended.complete(null));
            }
        }
        sessions().all().forEach(session -> expireAfter(session.getId(), LONGEST_SILENCE));
        sessions().all().forEach(this::logIfCacheIsGone);
    }

    /** Spares the next leader the wait for a client that died a while ago. It is logged again before it caches. */
    private void logIfCacheIsGone(Session session) {
        long id = session.getId();
        if (hasLostCache(id) && session.getCaching() && !ending.contains(id) && losingCache.add(id)) {
            context.log()
                    .submit(
                            Command.newBuilder()
                                    .setBeginSession(session.toBuilder().setCaching(false)),
                            outcome -> losingCache.remove(id));
        }
    }

    private void register(Call call, MetaRequest request) throws FsException {
        if (bySession.size() >= MAX_SESSIONS) {
            throw FsException.of(Code.EAGAIN, "The cluster already has %d clients.", MAX_SESSIONS);
        }
        context.log().submit(Command.newBuilder().setBeginSession(describe(call.peer(), request)), outcome -> {
            try {
                attach(call, request);
            } catch (FsException e) {
                call.fail(e);
            }
        });
    }

    private void expireAfter(long session, Duration silence) {
        ClientLink link = bySession.get(session);
        if (!ending.contains(session) && context.hasPassed(silence, link == null ? startedNanos : link.renewedNanos)) {
            LOG.info(
                    "Ending the session of {}, which has been silent for {} s",
                    link == null ? "a client" : link.connection,
                    silence.toSeconds());
            end(session, () -> {});
            if (link != null) {
                link.connection.close();
            }
        }
    }

    private void end(long session, Runnable then) {
        ending.add(session);
        inherited.remove(session);
        ClientLink link = bySession.get(session);
        if (link != null) {
            unlink(link);
        }
        context.log().submit(Command.newBuilder().setEndSession(session), outcome -> {
            ending.remove(session);
            then.run();
        });
    }

    private void unlink(ClientLink link) {
        byConnection.remove(link.connection);
        bySession.remove(link.session);
        link.cacheGone.complete(null);
    }

    private static Session describe(Peer peer, MetaRequest attach) {
        Session.Builder session = Session.newBuilder()
                .setId(attach.getSession())
                .setCaching(attach.getAttach().getCaching());
        return (peer.node() ? session : session.setUid(peer.self().getUid())).build();
    }

    private SessionTable sessions() {
        return context.state().sessions;
    }
}
