package io.varve.meta.leader;

import com.google.protobuf.DiscardUnknownFieldsParser;
import com.google.protobuf.Parser;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Peer;
import io.varve.protocol.identity.Signer;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.util.EnumSet;
import java.util.Set;

/** Holds a caller who is not a node to its own identity, and to the handles that it was given. */
public final class Admission {
    /** Room for the largest commit, xattr or concat, and with a full batch still below what one log entry can hold. */
    private static final int MAX_REQUEST_BYTES = 2 << 20;

    private static final Set<MetaRequest.OpCase> FOR_NODES =
            EnumSet.range(MetaRequest.OpCase.HEARTBEAT, MetaRequest.OpCase.FORGET_DAEMON);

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
    static MetaRequest admit(Peer peer, MetaRequest request, Signer signer) throws FsException {
        if (peer.node()) {
            return request;
        }
        if (FOR_NODES.contains(request.getOpCase()) || request.getMirrors().getWithAccess()) {
            peer.requireNode();
        }
        for (Handle handle : Requests.handles(request)) {
            boolean root = handle.getInode() == Limits.ROOT_INODE || handle.getInode() == Limits.SYSTEM_ROOT_INODE;
            if (!root || handle.getReadable() || handle.getWritable()) {
                signer.check(handle, peer.self().getUid());
            }
        }
        MetaRequest.Builder own = request.toBuilder().setCaller(peer.self()).clearWantsDelegations();
        own.getCallerBuilder().setMirrorRound(request.getCaller().getMirrorRound());
        if (own.hasOpen()) {
            // Only a kernel can be trusted to run a program without showing it.
            own.getOpenBuilder().clearExecute();
        }
        return own.build();
    }

    static void sign(Peer peer, MetaReply.Builder reply, Signer signer) {
        if (peer.node()) {
            return;
        }
        int uid = peer.self().getUid();
        reply.getInodesBuilderList().forEach(inode -> inode.setHandle(signer.signed(inode.getHandle(), uid)));
        if (reply.hasOpened()) {
            reply.setOpened(signer.signed(reply.getOpened(), uid));
        }
    }
}
