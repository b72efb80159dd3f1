package io.varve.meta.raft;

import io.varve.protocol.daemon.Threads;
import java.io.IOException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.ratis.proto.RaftProtos.RaftGroupIdProto;
import org.apache.ratis.proto.RaftProtos.RaftRpcRequestProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteRequestProto;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerRpc;

/**
 * Keeps a follower connected to the other members. Ratis connects only when an election begins, which then waits for a
 * TLS handshake, or for as long as gRPC has backed off from a member that was down.
 */
final class PeerLinks implements AutoCloseable {
    private static final long PERIOD_MILLIS = 1000;

    /** A pre-vote for someone who is no member is refused, and changes nothing. */
    private static final RaftPeerId NOBODY = RaftPeerId.valueOf("nobody");

    private final ScheduledExecutorService timer = Threads.timer("varve-peers");

    void start(RaftServer.Division self) {
        timer.scheduleWithFixedDelay(
                () -> self.getRaftConf().getCurrentPeers().stream()
                        .filter(peer ->
                                self.getInfo().isFollower() && !peer.getId().equals(self.getId()))
                        .forEach(peer -> greet(self, peer)),
                0,
                PERIOD_MILLIS,
                TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() {
        timer.shutdownNow();
    }

    private static void greet(RaftServer.Division self, RaftPeer peer) {
        RaftServerRpc rpc = self.getRaftServer().getServerRpc();
        try {
            rpc.requestVote(RequestVoteRequestProto.newBuilder()
                    .setPreVote(true)
                    .setServerRequest(RaftRpcRequestProto.newBuilder()
                            .setRequestorId(NOBODY.toByteString())
                            .setReplyId(peer.getId().toByteString())
                            .setRaftGroupId(RaftGroupIdProto.newBuilder()
                                    .setId(self.getMemberId().getGroupId().toByteString())))
                    .build());
        } catch (IOException | RuntimeException e) {
            rpc.handleException(peer.getId(), e, true);
        }
    }
}
