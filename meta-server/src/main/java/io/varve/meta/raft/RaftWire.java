package io.varve.meta.raft;

import com.google.common.primitives.Bytes;
import com.google.protobuf.BytesValue;
import com.google.protobuf.UnsafeByteOperations;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.apache.ratis.proto.RaftProtos.AppendEntriesReplyProto;
import org.apache.ratis.proto.RaftProtos.AppendEntriesRequestProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotReplyProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotRequestProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteReplyProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteRequestProto;
import org.apache.ratis.thirdparty.com.google.protobuf.InvalidProtocolBufferException;
import org.apache.ratis.thirdparty.com.google.protobuf.MessageLite;
import org.apache.ratis.thirdparty.com.google.protobuf.Parser;

/**
 * Raft's calls on a {@link Connection} to a meta server's ordinary port. They are the only calls there that have a
 * payload: a byte for the kind, then Ratis's own message.
 */
public final class RaftWire implements PeerLink {
    /** A frame's payload holds 4 MiB, which leaves room for the rest of the message. */
    static final int MAX_ENTRY_BYTES = (4 << 20) - 4096;

    private static final byte HELLO = 0;
    private static final byte VOTE = 1;
    private static final byte APPEND = 2;
    private static final byte INSTALL = 3;

    private static final Duration CALL_LIMIT = Duration.ofSeconds(30);
    /** The answer to the last piece waits until the whole checkpoint is synced. */
    private static final Duration INSTALL_LIMIT = Duration.ofMinutes(10);

    private final Connection connection;

    RaftWire(Connection connection) {
        this.connection = connection;
    }

    public static boolean isRaft(Call call) {
        return call.payload().isReadable();
    }

    public static void serve(Call call, RaftCalls member) throws IOException {
        call.peer().require(HostRole.META);
        byte kind = call.payload().readByte();
        byte[] message = ByteBufUtil.getBytes(call.payload());
        switch (kind) {
            case HELLO -> call.reply();
            case VOTE -> answer(call, member.requestVote(RequestVoteRequestProto.parseFrom(message)));
            case APPEND -> answer(call, member.appendEntries(AppendEntriesRequestProto.parseFrom(message)));
            case INSTALL -> answer(call, member.installSnapshot(InstallSnapshotRequestProto.parseFrom(message)));
            default -> throw FsException.of(Code.MALFORMED, "This meta server does not know that Raft call.");
        }
    }

    public static CompletableFuture<?> hello(Connection connection) {
        return new RaftWire(connection).send(new byte[] {HELLO}, CALL_LIMIT);
    }

    @Override
    public void ping() {
        hello(connection);
    }

    @Override
    public CompletableFuture<RequestVoteReplyProto> requestVote(RequestVoteRequestProto request) {
        return call(VOTE, request, RequestVoteReplyProto.parser(), CALL_LIMIT);
    }

    @Override
    public CompletableFuture<AppendEntriesReplyProto> appendEntries(AppendEntriesRequestProto request) {
        return call(APPEND, request, AppendEntriesReplyProto.parser(), CALL_LIMIT);
    }

    @Override
    public CompletableFuture<InstallSnapshotReplyProto> installSnapshot(InstallSnapshotRequestProto request) {
        return call(INSTALL, request, InstallSnapshotReplyProto.parser(), INSTALL_LIMIT);
    }

    private <T> CompletableFuture<T> call(byte kind, MessageLite request, Parser<T> parser, Duration limit) {
        return send(Bytes.concat(new byte[] {kind}, request.toByteArray()), limit)
                .thenApply(reply -> {
                    try {
                        return parser.parseFrom(reply.getValue().toByteArray());
                    } catch (InvalidProtocolBufferException e) {
                        throw new CompletionException(e);
                    }
                });
    }

    private CompletableFuture<BytesValue> send(byte[] payload, Duration limit) {
        return connection
                .exchange(Empty.getDefaultInstance(), Unpooled.wrappedBuffer(payload), BytesValue.parser(), limit)
                .thenApply(reply -> {
                    reply.payload().release();
                    return reply.header();
                });
    }

    private static void answer(Call call, CompletableFuture<? extends MessageLite> answer) {
        answer.whenComplete((reply, failure) -> {
            if (failure == null) {
                call.reply(BytesValue.of(UnsafeByteOperations.unsafeWrap(reply.toByteArray())));
            } else {
                call.fail(failure);
            }
        });
    }
}
