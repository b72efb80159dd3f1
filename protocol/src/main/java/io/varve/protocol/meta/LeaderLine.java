package io.varve.protocol.meta;

import io.varve.protocol.config.Config;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.TrustReply;
import io.varve.protocol.wire.TrustRequest;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Sessionless calls to whichever meta server leads, one at a time. They are retried, so each must be idempotent. */
public final class LeaderLine {
    private static final Duration CALL_LIMIT = Duration.ofMinutes(10);

    private final Transport transport;
    private final LeaderFinder finder;
    private final Duration patience;
    private @Nullable Connection leader;

    /** Each call looks for the leader for up to the given time. Closing the transport closes this too. */
    public LeaderLine(Transport transport, Config config, Duration patience) throws FsException {
        this.transport = transport;
        this.patience = patience;
        finder = new LeaderFinder(transport, config);
    }

    public TrustReply ask(TrustRequest.Builder request) throws FsException {
        return call(MetaRequest.newBuilder().setTrust(request)).getTrust();
    }

    /** Learns the members and the revocations, and renews the credential if that is due. */
    public synchronized void catchUp() throws FsException {
        finder.learn(call(MetaRequest.newBuilder().setProbe(Empty.getDefaultInstance()))
                .getLeadership());
        if (leader != null) {
            transport.credential().renewal().catchUp(leader);
        }
    }

    public MetaReply call(MetaRequest.Builder request) throws FsException {
        return call(request, CALL_LIMIT);
    }

    /** A leader that does not answer within the limit is given up. */
    public synchronized MetaReply call(MetaRequest.Builder request, Duration limit) throws FsException {
        long deadline = System.nanoTime() + patience.toNanos();
        Backoff backoff = new Backoff(Duration.ofMillis(10), Duration.ofSeconds(1));
        while (true) {
            if (leader == null) {
                leader = finder.connect(Service.NONE, Duration.ofNanos(Math.max(1, deadline - System.nanoTime())));
            }
            try {
                return Waits.await(leader.call(request.build(), MetaReply.parser(), limit));
            } catch (FsException e) {
                boolean passing = e.code() == Code.UNREACHABLE || e.code() == Code.NOT_LEADER;
                // A connection keeps the roles that it began with, and the host may have been given more since.
                if (passing || e.code() == Code.EPERM) {
                    leader.close();
                    leader = null;
                }
                if (!passing || System.nanoTime() - deadline > 0) {
                    throw e;
                }
                backoff.pause();
            }
        }
    }
}
