package io.varve.meta.leader;

import com.google.protobuf.DiscardUnknownFieldsParser;
import com.google.protobuf.Parser;
import io.varve.meta.state.MetaState;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.identity.Peer;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Confinement;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.ServiceDaemon;
import java.util.EnumSet;
import java.util.Set;
import java.util.function.LongSupplier;

/** Holds a host to its roles, and a caller who is not a node to its own identity, its subtree and its handles. */
public final class Admission {
    /** Room for the largest commit, xattr or concat, and with a full batch still below what one log entry can hold. */
    private static final int MAX_REQUEST_BYTES = 2 << 20;

    private static final Set<MetaRequest.OpCase> FOR_NODES =
            EnumSet.range(MetaRequest.OpCase.HEARTBEAT, MetaRequest.OpCase.FORGET_DAEMON);

    private static final Set<MetaRequest.OpCase> FOR_META_HOSTS = EnumSet.of(
            MetaRequest.OpCase.ADD_MEMBER,
            MetaRequest.OpCase.REMOVE_MEMBER,
            MetaRequest.OpCase.READ_BACKUP,
            MetaRequest.OpCase.RESUME_RECLAIMING,
            MetaRequest.OpCase.REPLACE_KEY);
    /** Bounds the signatures that one request makes the leader check. */
    private static final int MAX_RENEWED_HANDLES = 64;

    private static final Parser<MetaRequest> PARSER = DiscardUnknownFieldsParser.wrap(MetaRequest.parser());

    private Admission() {}

    /**
     * Refuses a change with a field that this version does not know, since it would not do what was asked. Greetings
     * and questions from a newer release lose such fields, so that those never reach the state.
     */
    public static MetaRequest read(Call call) throws FsException {
        if (call.bytes() > MAX_REQUEST_BYTES) {
            throw FsException.of(Code.E2BIG, "A request holds at most %s.", Units.describe(MAX_REQUEST_BYTES));
        }
        MetaRequest known = call.header(PARSER);
        if (known.getSequence() != 0 && !known.hasAttach() && known.getSerializedSize() != call.bytes()) {
            throw FsException.of(Code.EOPNOTSUPP, "The request needs a newer release of Varve on the meta servers.");
        }
        return known;
    }

    /** Returns the request with the caller that it really has. */
    static MetaRequest admit(Peer peer, MetaRequest request, MetaState state, LongSupplier wallMillis)
            throws FsException {
        if (FOR_META_HOSTS.contains(request.getOpCase()) || request.getUpgrade().getFinish()) {
            peer.require(HostRole.META);
        } else if (request.hasHeartbeat()) {
            peer.require(HostRole.CHUNK);
        } else if (request.getMirrors().getWithAccess()) {
            peer.require(HostRole.COMPUTE);
        } else if (request.hasDaemonHeartbeat()) {
            peer.require(
                    request.getDaemonHeartbeat().getRole() == ServiceDaemon.Role.WEB ? HostRole.WEB : HostRole.COMPUTE);
        }
        if (request.getRenewedHandlesCount() > (peer.node() ? 0 : MAX_RENEWED_HANDLES)) {
            throw FsException.of(Code.MALFORMED, "The request has too many renewed handles.");
        }
        if (peer.node()) {
            return request;
        }
        if (FOR_NODES.contains(request.getOpCase())) {
            peer.requireNode();
        }
        Caller caller = peer.actingAs(request.getCaller());
        SignedHandles signatures = new SignedHandles(state, peer, wallMillis.getAsLong());
        Confinement confinement = peer.confinement();
        if (confinement != null) {
            new Subtree(state, confinement.getDirectory()).check(request, signatures, caller);
        } else {
            for (Handle handle : Requests.handles(request)) {
                signatures.check(handle, request.getRenewedHandlesList(), caller);
            }
        }
        MetaRequest.Builder own =
                request.toBuilder().setCaller(caller).clearWantsDelegations().clearRenewedHandles();
        own.getCallerBuilder().setMirrorRound(request.getCaller().getMirrorRound());
        if (confinement != null) {
            new Subtree(state, confinement.getDirectory()).confineTrash(own);
        }
        if (own.hasOpen()) {
            // Only a kernel can be trusted to run a program without showing it.
            own.getOpenBuilder().clearExecute();
        }
        return own.build();
    }
}
