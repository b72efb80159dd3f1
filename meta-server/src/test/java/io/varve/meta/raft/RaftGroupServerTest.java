package io.varve.meta.raft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.io.Closer;
import com.google.common.net.HostAndPort;
import io.varve.meta.apply.Machine;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.raft.grpc.GrpcLink;
import io.varve.meta.server.Replica;
import io.varve.meta.state.CheckpointFile;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.MetaState;
import io.varve.meta.store.Shard;
import io.varve.meta.stored.Batch;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.CertificateAuthority.Terms;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Member;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.apache.ratis.proto.RaftProtos.AppendEntriesReplyProto;
import org.apache.ratis.proto.RaftProtos.AppendEntriesRequestProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotReplyProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotRequestProto;
import org.apache.ratis.proto.RaftProtos.LogEntryProto;
import org.apache.ratis.proto.RaftProtos.RaftGroupIdProto;
import org.apache.ratis.proto.RaftProtos.RaftRpcRequestProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteReplyProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteRequestProto;
import org.apache.ratis.proto.RaftProtos.StateMachineLogEntryProto;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.server.protocol.TermIndex;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Members in one process, over TLS. A busy machine may cause an election at any point, so no test relies on who leads. */
@Timeout(60)
class RaftGroupServerTest {
    private final UUID cluster = UUID.randomUUID();
    private final List<Node> nodes = new ArrayList<>();
    private final Closer resources = Closer.create();
    private final List<Shard> shards = new CopyOnWriteArrayList<>();
    private Config config;
    private volatile long voteMillis;

    @TempDir
    Path folder;

    /** A member whose calls of entries can be held back, as by a disk that hangs. */
    private final class Node implements RaftCalls {
        final Member member;
        final Replica replica;
        final RaftGroupServer group;
        final List<AppendEntriesRequestProto> held = new CopyOnWriteArrayList<>();
        volatile CompletableFuture<Void> disk = CompletableFuture.completedFuture(null);

        Node(boolean ofLastRelease) throws IOException {
            this(
                    Member.newBuilder()
                            .setId("member-" + nodes.size())
                            .setAddress(freeAddress())
                            .setRaftAddress(freeAddress())
                            .build(),
                    ofLastRelease);
        }

        Node(Member member, boolean ofLastRelease) throws IOException {
            this.member = member;
            Config own = config.with(Setting.LISTEN, member.getAddress());
            Path raft = folder.resolve(member.getId());
            CheckpointStorage checkpoints = new CheckpointStorage(raft.resolve(cluster.toString()));
            if (nodes.isEmpty() && !Files.exists(raft)) {
                RaftGroupServer.format(raft.resolve(cluster.toString()));
                try (MetaState state = Machine.emptyState();
                        FrozenState frozen = state.freeze(new Object())) {
                    CheckpointFile.write(frozen, cluster, folder.resolve("draft"));
                }
                checkpoints.publish(folder.resolve("draft"), CheckpointStorage.FOUNDING);
            }
            replica = new Replica(
                    Environment.SYSTEM,
                    new Keyring(folder.resolve("encryption"), cluster),
                    checkpoints,
                    RaftGroupServerTest.this::newShard,
                    failure -> {});
            replica.load();
            Transport transport = new Transport(own);
            resources.register(transport::close);
            group = resources.register(
                    new RaftGroupServer(own, member, nodes.isEmpty(), raft, transport, TlsIdentity.load(own), replica));
            Service refusing =
                    call -> call.fail(FsException.of(Code.NOT_LEADER, "This meta server is not the leader."));
            transport.listen(member.getAddress(), ofLastRelease ? refusing : call -> RaftWire.serve(call, this), 64);
            group.followLevel(ofLastRelease ? FeatureLevel.FIRST : FeatureLevel.SECOND);
            group.start();
        }

        @Override
        public CompletableFuture<RequestVoteReplyProto> requestVote(RequestVoteRequestProto request) {
            return group.receiver()
                    .requestVote(request)
                    .thenApplyAsync(
                            reply -> reply,
                            CompletableFuture.delayedExecutor(
                                    request.getPreVote() ? 0 : voteMillis, TimeUnit.MILLISECONDS));
        }

        @Override
        public CompletableFuture<AppendEntriesReplyProto> appendEntries(AppendEntriesRequestProto request) {
            if (request.getEntriesCount() == 0 || disk.isDone()) {
                return group.receiver().appendEntries(request);
            }
            held.add(request);
            return disk.thenCompose(ready -> group.receiver().appendEntries(request));
        }

        @Override
        public CompletableFuture<InstallSnapshotReplyProto> installSnapshot(InstallSnapshotRequestProto request) {
            return group.receiver().installSnapshot(request);
        }
    }

    @BeforeEach
    void makeKeys() throws IOException {
        config = Config.blank(folder.resolve("varve.conf"))
                .with(Setting.CLUSTER_ID, cluster.toString())
                .with(Setting.LOCAL_SOCKETS, "false");
        CertificateAuthority.create(folder.resolve("keys"), cluster)
                .issue(Terms.ofNode(7, "box", "127.0.0.1", Duration.ofDays(1)), config.credential());
    }

    @AfterEach
    void stop() throws IOException {
        resources.close();
        shards.forEach(Shard::close);
    }

    @Test
    void halfOfTheMembersCommitNothingAndOneMoreIsEnough() throws IOException {
        grow(4, false);
        long settled = commit();
        await(() -> nodes.stream().allMatch(node -> node.replica.appliedIndex() >= settled));
        Node leader = leader();
        List<Node> stalled =
                nodes.stream().filter(node -> node != leader).limit(2).toList();
        stalled.forEach(node -> node.disk = new CompletableFuture<>());

        leader.group.append(Batch.getDefaultInstance());
        await(() -> stalled.stream().anyMatch(node -> !node.held.isEmpty()));
        long withheld = stalled.stream()
                .flatMap(node -> node.held.stream())
                .mapToLong(call -> call.getEntries(call.getEntriesCount() - 1).getIndex())
                .max()
                .orElseThrow();
        Waits.pause(Duration.ofMillis(300));

        assertThat(leader.replica.appliedIndex()).isLessThan(withheld);
        stalled.get(0).disk.complete(null);
        await(() -> leader.replica.appliedIndex() >= withheld);
    }

    @Test
    void aStalledFollowerHoldsUpNothingIsSentOneCallAndCatchesUp() throws IOException {
        grow(3, false);
        Node leader = leader();
        Node stalled = nodes.stream().filter(node -> node != leader).findFirst().orElseThrow();
        stalled.disk = new CompletableFuture<>();

        for (int i = 0; i < 50; i++) {
            commit();
        }

        long last = commit();
        assertThat(stalled.held)
                .extracting(AppendEntriesRequestProto::getLeaderTerm)
                .doesNotHaveDuplicates();
        stalled.disk.complete(null);
        await(() -> stalled.replica.appliedIndex() >= last);
    }

    @Test
    void aGroupStartsThoughSlowDisksTakeHalfASecondOverEachVote() throws IOException {
        grow(2, false);
        List<Member> members = nodes.stream().map(node -> node.member).toList();
        resources.close();
        nodes.clear();
        voteMillis = 500;

        for (Member member : members) {
            nodes.add(new Node(member, false));
        }

        assertThat(commit()).isPositive();
    }

    @Test
    void aBusyFollowerRefusesEntriesOfAnEarlierTermAndThoseThatDoNotFollowItsLog() throws IOException {
        grow(2, false);
        commit();
        Node follower = nodes.get(nodes.get(0) == leader() ? 1 : 0);
        for (int i = 0; i < 20; i++) {
            long last = commit();
            long term = leader().replica.getLastAppliedTermIndex().getTerm();
            for (AppendEntriesRequestProto call : List.of(
                    oneEntry(follower, term - 1, TermIndex.valueOf(term, last)),
                    oneEntry(follower, term, TermIndex.valueOf(term - 1, last)),
                    oneEntry(follower, term, TermIndex.valueOf(term, last + 1000)))) {
                assertThat(follower.appendEntries(call)
                                .handle((reply, failure) -> failure == null
                                        && reply.getResult() == AppendEntriesReplyProto.AppendResult.SUCCESS)
                                .join())
                        .isFalse();
            }
        }
    }

    @Test
    void membersOfTheLastReleaseAreReachedOverGrpcWhosePortClosesAtTheNextLevel() throws IOException {
        grow(2, true);
        long last = commit();
        await(() -> nodes.stream().allMatch(node -> node.replica.appliedIndex() >= last));

        Node node = nodes.get(0);
        node.group.followLevel(FeatureLevel.SECOND);
        await(() -> {
            HostAndPort address = HostAndPort.fromString(node.member.getRaftAddress());
            try (Socket socket = new Socket(address.getHost(), address.getPort())) {
                return !socket.isConnected();
            } catch (IOException refused) {
                return true;
            }
        });
    }

    @Test
    void aRevokedHostIsRefusedOverGrpcToo() throws IOException {
        grow(1, true);
        Member member = nodes.get(0).member;
        Config gone = config.with(Setting.CREDENTIAL, "gone.p12");
        CertificateAuthority.open(folder.resolve("keys"))
                .issue(Terms.ofNode(8, "gone", "127.0.0.1", Duration.ofDays(1)), gone.credential());
        RequestVoteRequestProto vote = RequestVoteRequestProto.getDefaultInstance();
        try (Transport transport = new Transport(config)) {
            Connection connection = Waits.await(transport.connect(member.getAddress(), Service.NONE));
            PeerLink link = Waits.await(GrpcLink.open(member.getRaftAddress(), TlsIdentity.load(gone), connection));
            await(() -> refusal(link.requestVote(vote)).contains("is not running at this address"));

            Revocations.of(cluster).addAll(List.of(8L));

            assertThat(refusal(link.requestVote(vote))).contains("This host has been revoked");
        }
    }

    @Test
    void aMemberDoesNotAnswerForAnotherThatHadItsAddress() throws IOException {
        grow(1, false);
        AppendEntriesRequestProto request = AppendEntriesRequestProto.newBuilder()
                .setServerRequest(RaftRpcRequestProto.newBuilder()
                        .setReplyId(RaftPeerId.valueOf("earlier").toByteString()))
                .build();

        assertThatThrownBy(() -> Waits.await(nodes.get(0).appendEntries(request)))
                .hasMessage("Member earlier is not running at this address.");
    }

    private void grow(int size, boolean ofLastRelease) throws IOException {
        nodes.add(new Node(ofLastRelease));
        while (nodes.size() < size) {
            Node joining = new Node(ofLastRelease);
            nodes.add(joining);
            await(() -> leader().group
                    .add(joining.member)
                    .handle((added, failure) -> failure == null)
                    .join());
        }
    }

    /** Returns an index that a leader has applied, and had not before. */
    private long commit() {
        while (true) {
            Node leader = leader();
            long before = leader.replica.appliedIndex();
            CompletableFuture<?> appended = leader.group.append(Batch.getDefaultInstance());
            await(() -> appended.isDone() || leader.replica.appliedIndex() > before);
            if (!appended.isCompletedExceptionally()) {
                return leader.replica.appliedIndex();
            }
        }
    }

    private AppendEntriesRequestProto oneEntry(Node to, long term, TermIndex previous) {
        return AppendEntriesRequestProto.newBuilder()
                .setServerRequest(RaftRpcRequestProto.newBuilder()
                        .setRequestorId(
                                RaftPeerId.valueOf(leader().member.getId()).toByteString())
                        .setReplyId(RaftPeerId.valueOf(to.member.getId()).toByteString())
                        .setRaftGroupId(RaftGroupIdProto.newBuilder()
                                .setId(RaftGroupId.valueOf(cluster).toByteString())))
                .setLeaderTerm(term)
                .setPreviousLog(previous.toProto())
                .addEntries(LogEntryProto.newBuilder()
                        .setTerm(term)
                        .setIndex(previous.getIndex() + 1)
                        .setStateMachineLogEntry(StateMachineLogEntryProto.getDefaultInstance()))
                .build();
    }

    private static String refusal(CompletableFuture<?> call) {
        return call.handle((reply, failure) -> String.valueOf(failure)).join();
    }

    private Shard newShard(int depth, int typicalValueBytes) {
        Shard shard = Shard.OFF_HEAP.create(depth, typicalValueBytes);
        shards.add(shard);
        return shard;
    }

    private Node leader() {
        while (true) {
            for (Node node : nodes) {
                if (node.group.isLeading()) {
                    return node;
                }
            }
            pause();
        }
    }

    private static void await(BooleanSupplier condition) {
        while (!condition.getAsBoolean()) {
            pause();
        }
    }

    /** The test's time limit ends it with an interrupt. */
    private static void pause() {
        try {
            Thread.sleep(5);
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    private static String freeAddress() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return "127.0.0.1:" + socket.getLocalPort();
        }
    }
}
