package io.varve.chunk.server;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Signer;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.HeartbeatReply;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Checks tokens on the leader's clock, and holds calls back until the leader has sent the secret. */
final class TokenGate {
    private static final Duration WAIT = Duration.ofSeconds(2);
    private static final Duration OWN_TOKEN_LIFE = Duration.ofMinutes(10);
    private static final int MAX_VERIFIED = 256;
    private static final int MAX_TOKEN_BYTES = 16 << 10;

    private final Environment environment;
    private final long serverId;
    /** In order of arrival. The limit on each connection's calls bounds it. */
    private final Map<Call, Service> waiting = new LinkedHashMap<>();

    private volatile @Nullable Keys keys;
    private volatile boolean open;

    /** Replaced at each heartbeat, which also empties the cache of verified write tokens. */
    private record Keys(
            Signer signer,
            @Nullable Signer other,
            long revision,
            long leaderMillis,
            long receivedNanos,
            Map<ByteString, ChunkToken> verified) {
        void checkSignature(ChunkToken token) throws FsException {
            if (other == null || !other.hasSigned(token)) {
                signer.checkSignature(token);
            }
        }

        long leaderMillisAt(long nanos) {
            return leaderMillis + TimeUnit.NANOSECONDS.toMillis(nanos - receivedNanos);
        }
    }

    TokenGate(Environment environment, long serverId) {
        this.environment = environment;
        this.serverId = serverId;
    }

    Service guard(Service service) {
        return call -> {
            if (open || !hold(call, service)) {
                service.handle(call);
            }
        };
    }

    void learn(HeartbeatReply reply) {
        if (reply.getTokenSecret().isEmpty()) {
            return;
        }
        keys = new Keys(
                new Signer(reply.getTokenSecret()),
                reply.getOtherTokenSecret().isEmpty() ? null : new Signer(reply.getOtherTokenSecret()),
                reply.getKeyRevision(),
                reply.getNowMillis(),
                environment.nanoTime(),
                new ConcurrentHashMap<>());
        if (!open) {
            release();
        }
    }

    /** Of the secrets that are in use. */
    long keyRevision() {
        Keys known = keys;
        return known == null ? 0 : known.revision();
    }

    void checkRead(ChunkToken token, long offset, long length) throws FsException {
        Keys known = Objects.requireNonNull(keys);
        known.checkSignature(token);
        Signer.checkGrant(token, false, offset, length, known.leaderMillisAt(environment.nanoTime()));
    }

    /** For this server's own reads of other parts of a stripe. */
    ChunkToken forReading(long chunk, long start, long end) throws FsException {
        Keys known = keys;
        if (known == null) {
            throw notYetRegistered();
        }
        return known.signer()
                .token(chunk, start, end, known.leaderMillisAt(environment.nanoTime()) + OWN_TOKEN_LIFE.toMillis());
    }

    ChunkToken checkWrite(ByteString encoded, long offset, long length) throws FsException {
        Keys known = Objects.requireNonNull(keys);
        ChunkToken token = known.verified().get(encoded);
        if (token == null) {
            try {
                token = ChunkToken.parseFrom(encoded);
            } catch (InvalidProtocolBufferException e) {
                throw FsException.of(Code.MALFORMED, "The token is malformed: %s", e.getMessage());
            }
            known.checkSignature(token);
            if (known.verified().size() < MAX_VERIFIED && encoded.size() <= MAX_TOKEN_BYTES) {
                known.verified().put(encoded, token);
            }
        }
        Signer.checkGrant(token, true, offset, length, known.leaderMillisAt(environment.nanoTime()));
        return token;
    }

    private synchronized boolean hold(Call call, Service service) {
        if (!open) {
            waiting.put(call, service);
            environment.schedule(WAIT, () -> giveUp(call));
        }
        return !open;
    }

    /** The gate opens last, so that no later append overtakes one that waited. */
    private synchronized void release() {
        waiting.forEach((call, service) -> {
            try {
                service.handle(call);
            } catch (IOException | RuntimeException e) {
                call.fail(e);
            }
        });
        waiting.clear();
        open = true;
    }

    private synchronized void giveUp(Call call) {
        if (waiting.remove(call) != null) {
            call.fail(notYetRegistered());
        }
    }

    private FsException notYetRegistered() {
        return FsException.of(Code.UNREACHABLE, "The chunk server has not yet reached a meta server.")
                .blaming(serverId);
    }
}
