package io.varve.meta.raft;

import com.google.common.net.HostAndPort;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.ratis.RaftConfigKeys;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.proto.RaftProtos.AppendEntriesReplyProto;
import org.apache.ratis.proto.RaftProtos.AppendEntriesRequestProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotReplyProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotRequestProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteReplyProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteRequestProto;
import org.apache.ratis.proto.RaftProtos.StartLeaderElectionReplyProto;
import org.apache.ratis.proto.RaftProtos.StartLeaderElectionRequestProto;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.rpc.RpcFactory;
import org.apache.ratis.rpc.RpcType;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.server.RaftServerRpc;
import org.apache.ratis.server.ServerFactory;
import org.apache.ratis.server.leader.FollowerInfo;
import org.apache.ratis.server.leader.LeaderState;
import org.apache.ratis.server.leader.LogAppender;
import org.jspecify.annotations.Nullable;

/** Gives Ratis Varve's transport for its calls to other members. */
final class RaftRpc implements ServerFactory, RaftServerRpc {
    private static final long PING_MILLIS = 1000;

    private final InetSocketAddress address;
    private final RaftGroupId group;
    private final Proposer proposer;
    private final RaftProperties properties;
    /** On the event loops that serve clients, which saves a change two hand-offs. */
    private final PeerLinks forEntries;
    /** On event loops of their own, so that neither busy clients nor a long entry can cause an election. */
    private final PeerLinks forHeartbeats;

    private final Transport ownTransport;
    private final ScheduledExecutorService timer = Threads.timer("varve-peers");
    private volatile @Nullable RaftServer server;

    /** Ratis makes one from the name of this class. */
    public static final class Type implements RpcType {
        @Override
        public String name() {
            return Type.class.getName();
        }

        @Override
        public RpcFactory newFactory(Parameters parameters) {
            return parameters.getNonNull(name(), RaftRpc.class);
        }
    }

    RaftRpc(Config config, Transport shared, TlsIdentity identity, Proposer proposer, RaftProperties properties)
            throws FsException {
        this.properties = properties;
        this.proposer = proposer;
        HostAndPort listen = HostAndPort.fromString(config.get(Setting.LISTEN));
        address = new InetSocketAddress(listen.getHost(), listen.getPort());
        group = RaftGroupId.valueOf(config.get(Setting.CLUSTER_ID));
        ownTransport = new Transport(config, identity);
        forEntries = new PeerLinks(shared, identity);
        forHeartbeats = new PeerLinks(ownTransport, identity);
    }

    void configure(Parameters parameters) {
        RaftConfigKeys.Rpc.setType(properties, getRpcType());
        parameters.put(getRpcType().name(), this, RaftRpc.class);
    }

    @Override
    public RpcType getRpcType() {
        return new Type();
    }

    @Override
    public RaftServerRpc newRaftServerRpc(RaftServer owner) {
        server = owner;
        return this;
    }

    @Override
    public LogAppender newLogAppender(RaftServer.Division self, LeaderState leader, FollowerInfo follower) {
        return new Replicator(self, leader, follower, proposer, forEntries, forHeartbeats);
    }

    /** Followers stay connected to each other, so that an election waits for no handshake. */
    @Override
    public void start() throws IOException {
        RaftServer.Division self = division();
        timer.scheduleWithFixedDelay(
                () -> {
                    for (RaftPeer peer : self.getRaftConf().getCurrentPeers()) {
                        if (self.getInfo().isFollower() && !peer.getId().equals(self.getId())) {
                            forEntries.to(peer).thenAccept(PeerLink::ping);
                            forHeartbeats.to(peer).thenAccept(PeerLink::ping);
                        }
                    }
                },
                0,
                PING_MILLIS,
                TimeUnit.MILLISECONDS);
    }

    @Override
    public void notifyNotLeader(RaftGroupId same) {
        proposer.stoppedLeading();
    }

    @Override
    public InetSocketAddress getInetSocketAddress() {
        return address;
    }

    @Override
    public RequestVoteReplyProto requestVote(RequestVoteRequestProto request) throws IOException {
        RaftServer.Division self = division();
        RaftPeerId id = RaftPeerId.valueOf(request.getServerRequest().getReplyId());
        RaftPeer peer = self.getRaftConf().getPeer(id);
        if (peer == null) {
            throw FsException.of(Code.ENOENT, "%s is no longer a member.", id);
        }
        // The short timeouts of a first election let a lone member start quickly, but leave voters no time to sync.
        RaftServerConfigKeys.Rpc.setFirstElectionTimeoutMax(
                properties, RaftServerConfigKeys.Rpc.timeoutMax(properties));
        RaftServerConfigKeys.Rpc.setFirstElectionTimeoutMin(
                properties, RaftServerConfigKeys.Rpc.timeoutMin(properties));
        CompletableFuture<RequestVoteReplyProto> vote =
                forHeartbeats.to(peer).thenCompose(link -> link.requestVote(request));
        // The candidate's vote for itself must be on the disk before any other counts.
        if (!request.getPreVote()) {
            RaftReceiver.syncVote(self);
        }
        return Waits.await(vote);
    }

    @Override
    public AppendEntriesReplyProto appendEntries(AppendEntriesRequestProto request) {
        throw new UnsupportedOperationException("The replicator sends entries itself.");
    }

    @Override
    public InstallSnapshotReplyProto installSnapshot(InstallSnapshotRequestProto request) {
        throw new UnsupportedOperationException("The replicator sends checkpoints itself.");
    }

    @Override
    public StartLeaderElectionReplyProto startLeaderElection(StartLeaderElectionRequestProto request) {
        throw new UnsupportedOperationException("Leadership is never transferred.");
    }

    @Override
    public void addRaftPeers(Collection<RaftPeer> peers) {
        // Each is dialled when it is first needed.
    }

    @Override
    public void handleException(RaftPeerId peer, Exception failure, boolean reconnect) {
        // A connection that fails closes itself.
    }

    @Override
    public void close() {
        timer.shutdownNow();
        ownTransport.close();
    }

    private RaftServer.Division division() throws IOException {
        return Objects.requireNonNull(server).getDivision(group);
    }
}
