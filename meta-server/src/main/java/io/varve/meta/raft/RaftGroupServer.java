package io.varve.meta.raft;

import com.google.common.util.concurrent.MoreExecutors;
import io.varve.meta.raft.grpc.GrpcListener;
import io.varve.meta.stored.Batch;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Member;
import io.varve.protocol.wire.MetaServerStatus;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.proto.RaftProtos.ServerRpcProto;
import org.apache.ratis.protocol.ClientId;
import org.apache.ratis.protocol.RaftClientReply;
import org.apache.ratis.protocol.RaftGroup;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.protocol.SetConfigurationRequest;
import org.apache.ratis.protocol.SnapshotManagementRequest;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.server.storage.RaftStorage;
import org.apache.ratis.statemachine.StateMachine;
import org.apache.ratis.util.SizeInBytes;
import org.apache.ratis.util.TimeDuration;
import org.jspecify.annotations.Nullable;

/** This member of the Ratis group. Clients never talk to it: the leader hands it batches in process. */
public final class RaftGroupServer implements Membership {
    private static final TimeDuration NEVER = millis(TimeUnit.DAYS.toMillis(3650));
    private static final long UP_WITHIN_MILLIS = 2000;

    private static final int SEGMENT_BYTES = 8 << 20;

    private final Path groupFolder;
    private final RaftGroupId groupId;
    private final RaftPeer self;
    private final RaftServer server;
    private final ClientId clientId = ClientId.randomId();
    private final AtomicLong callIds = new AtomicLong();
    /**
     * Ratis takes its own locks and calls back, so it is never entered while the state's lock is held. An event loop
     * that has a batch hands it over itself, once it has let go of that lock.
     */
    private final Executor submitter;

    private final Proposer proposer;
    private final RaftReceiver receiver = new RaftReceiver();
    private final TlsIdentity identity;

    private final ExecutorService reconfigurer = Threads.pool("varve-members", 1);
    private volatile RaftServer.@Nullable Division division;
    private int highestLevel;
    private @Nullable GrpcListener forLastRelease;

    private interface Request {
        CompletableFuture<RaftClientReply> send() throws IOException;
    }

    /** A founder is a group of one until its log says otherwise; any other waits to be told the group. */
    public <M extends StateMachine & Proposer.Applier> RaftGroupServer(
            Config config,
            Member member,
            boolean founder,
            Path folder,
            Transport transport,
            TlsIdentity identity,
            M machine)
            throws IOException {
        this.identity = identity;
        groupId = RaftGroupId.valueOf(config.get(Setting.CLUSTER_ID));
        groupFolder = folder.resolve(groupId.getUuid().toString());
        self = peer(member);
        submitter = MoreExecutors.newSequentialExecutor(transport::execute);
        RaftProperties properties = properties(usable(folder));
        Parameters parameters = new Parameters();
        proposer = new Proposer(machine);
        new RaftRpc(config, transport, identity, proposer, properties).configure(parameters);
        server = RaftServer.newBuilder()
                .setServerId(self.getId())
                .setGroup(RaftGroup.valueOf(groupId, founder ? List.of(self) : List.of()))
                .setProperties(properties)
                .setParameters(parameters)
                .setOption(RaftStorage.StartupOption.RECOVER)
                .setStateMachineRegistry(group -> {
                    RaftServerConfigKeys.LeaderElection.setLeaderStepDownWaitTime(properties, millis(1000));
                    return machine;
                })
                .build();
    }

    /** Ratis empties the checkpoints' folder when it formats, so a founder has that done before it adds its first. */
    public static void format(Path groupFolder) throws IOException {
        try (RaftStorage storage = RaftStorage.newBuilder()
                .setDirectory(usable(groupFolder).toFile())
                .setOption(RaftStorage.StartupOption.FORMAT)
                .setStorageFreeSpaceMin(SizeInBytes.ZERO)
                .build()) {
            storage.initialize();
        }
    }

    /** Answers the calls of other members. */
    public RaftCalls receiver() {
        return receiver;
    }

    /** Listens for members of the last release while the cluster is at their feature level. Zero is not known. */
    public synchronized void followLevel(int level) throws FsException {
        highestLevel = Math.max(highestLevel, level);
        if (highestLevel == FeatureLevel.FIRST && forLastRelease == null) {
            forLastRelease = new GrpcListener(self.getAddress(), groupId.getUuid(), identity, receiver);
        } else if (highestLevel > FeatureLevel.FIRST && forLastRelease != null) {
            forLastRelease.close();
            forLastRelease = null;
        }
    }

    @Override
    public void start() throws IOException {
        server.start();
        division = server.getDivision(groupId);
        receiver.start(division);
    }

    @Override
    public CompletableFuture<?> append(Batch batch) {
        return CompletableFuture.completedFuture(batch)
                .thenComposeAsync(same -> proposer.propose(Objects.requireNonNull(division), batch), submitter);
    }

    /** Has Ratis take note of the newest checkpoint, and drop the log before it. */
    @Override
    public void purgeLog() {
        send(() -> server.snapshotManagementAsync(SnapshotManagementRequest.newCreate(
                clientId, self.getId(), groupId, callIds.incrementAndGet(), 30_000, 1)));
    }

    @Override
    public long firstStoredIndex() throws IOException {
        return Segment.list(groupFolder).stream()
                .mapToLong(Segment::first)
                .min()
                .orElse(Long.MAX_VALUE);
    }

    @Override
    public int logFileBytes() {
        return SEGMENT_BYTES;
    }

    @Override
    public boolean knowsLeader() {
        RaftServer.Division own = division;
        return own != null && own.getInfo().getLeaderId() != null;
    }

    @Override
    public boolean isLeading() {
        RaftServer.Division started = division;
        return started != null && started.getInfo().isLeaderReady();
    }

    @Override
    public boolean isAlone() {
        RaftServer.Division started = division;
        return started != null
                && started.getRaftConf().getPreviousPeers().isEmpty()
                && List.copyOf(started.getRaftConf().getCurrentPeers()).equals(List.of(self));
    }

    @Override
    public List<MetaServerStatus> members() {
        RaftServer.Division started = division;
        if (started == null) {
            return List.of();
        }
        Set<RaftPeerId> heard = new HashSet<>(Set.of(self.getId()));
        for (ServerRpcProto follower :
                started.getInfo().getRoleInfoProto().getLeaderInfo().getFollowerInfoList()) {
            if (follower.getLastRpcElapsedTimeMs() < UP_WITHIN_MILLIS) {
                heard.add(RaftPeerId.valueOf(follower.getId().getId()));
            }
        }
        return peers().stream()
                .map(peer -> MetaServerStatus.newBuilder()
                        .setAddress(peer.getClientAddress())
                        .setLeader(peer.getId().equals(started.getInfo().getLeaderId()))
                        .setUp(heard.contains(peer.getId()))
                        .build())
                .sorted(Comparator.comparing(MetaServerStatus::getAddress))
                .toList();
    }

    @Override
    public CompletableFuture<?> add(Member member) {
        return reconfigure(peers -> Stream.concat(peers.stream(), Stream.of(peer(member)))
                .distinct()
                .toList());
    }

    @Override
    public CompletableFuture<?> remove(String address) {
        return reconfigure(peers -> peers.stream()
                .filter(peer -> !address.equals(peer.getClientAddress()))
                .toList());
    }

    @Override
    public void close() throws IOException {
        followLevel(Integer.MAX_VALUE);
        receiver.close();
        reconfigurer.shutdownNow();
        server.close();
    }

    private CompletableFuture<?> reconfigure(UnaryOperator<List<RaftPeer>> change) {
        return send(() -> {
            List<RaftPeer> next = change.apply(peers());
            Set<String> up = members().stream()
                    .filter(MetaServerStatus::getUp)
                    .map(MetaServerStatus::getAddress)
                    .collect(Collectors.toSet());
            long working = next.stream()
                    .filter(peer -> up.contains(peer.getClientAddress()))
                    .count();
            if (next.size() < peers().size() && working <= next.size() / 2) {
                throw FsException.of(Code.EINVAL, "The meta servers that would be left have no majority that is up.");
            }
            // Waited for, so that changes happen one after another.
            return CompletableFuture.completedFuture(server.setConfiguration(
                    new SetConfigurationRequest(clientId, self.getId(), groupId, callIds.incrementAndGet(), next)));
        });
    }

    private List<RaftPeer> peers() {
        return List.copyOf(Objects.requireNonNull(division).getRaftConf().getCurrentPeers());
    }

    private CompletableFuture<?> send(Request request) {
        return CompletableFuture.completedFuture(request)
                .thenComposeAsync(
                        same -> {
                            try {
                                return request.send();
                            } catch (IOException e) {
                                return CompletableFuture.failedFuture(e);
                            }
                        },
                        reconfigurer)
                .thenCompose(reply -> reply.isSuccess()
                        ? CompletableFuture.completedFuture(reply)
                        : CompletableFuture.failedFuture(FsException.of(
                                reply.getNotLeaderException() != null ? Code.NOT_LEADER : Code.EIO,
                                "%s",
                                reply.getException().getMessage())));
    }

    private static RaftPeer peer(Member member) {
        return RaftPeer.newBuilder()
                .setId(member.getId())
                .setAddress(member.getRaftAddress())
                .setClientAddress(member.getAddress())
                .build();
    }

    /** Ratis would take the path for a list of folders. */
    private static Path usable(Path folder) throws FsException {
        if (folder.toString().contains(",")) {
            throw FsException.of(Code.EINVAL, "The path of a meta server's folder cannot hold a comma: %s.", folder);
        }
        return folder;
    }

    private static RaftProperties properties(Path folder) {
        RaftProperties properties = new RaftProperties();
        RaftServerConfigKeys.setStorageDir(properties, List.of(folder.toFile()));
        RaftServerConfigKeys.setRemovedGroupsDir(
                properties, folder.resolveSibling("removed").toFile());
        // A process that was frozen finds out by itself that it has been replaced; it need not stop.
        RaftServerConfigKeys.setCloseThreshold(properties, NEVER);
        // Nor need it step down, least of all when it is alone. Ratis reads this setting for that before it asks for
        // the state machine, and afterwards as the time for which a leader that has lost its majority stays out of
        // elections.
        RaftServerConfigKeys.LeaderElection.setLeaderStepDownWaitTime(properties, NEVER);
        RaftServerConfigKeys.setStagingTimeout(properties, millis(30_000));
        // A follower looks only once in each timeout, so it may take two to notice that the leader has gone.
        RaftServerConfigKeys.Rpc.setTimeoutMin(properties, millis(400));
        RaftServerConfigKeys.Rpc.setTimeoutMax(properties, millis(700));
        RaftServerConfigKeys.Rpc.setFirstElectionTimeoutMin(properties, millis(100));
        RaftServerConfigKeys.Rpc.setFirstElectionTimeoutMax(properties, millis(300));
        // Ratis's retry cache is not needed: sessions' slots in the replicated state detect retries.
        RaftServerConfigKeys.RetryCache.setExpiryTime(properties, millis(1000));
        RaftServerConfigKeys.Log.setLogMetadataEnabled(properties, false);
        RaftServerConfigKeys.Log.setSegmentSizeMax(properties, SizeInBytes.valueOf(SEGMENT_BYTES));
        // Entries replace zeros that were laid ahead of them, so that a sync need not record a new file size.
        RaftServerConfigKeys.Log.setPreallocatedSize(properties, SizeInBytes.valueOf("256KB"));
        RaftServerConfigKeys.Log.setWriteBufferSize(properties, SizeInBytes.valueOf("4MB"));
        // It would pass entries through two more threads to keep them in order, which RaftReceiver sees to.
        RaftServerConfigKeys.Log.setAppendEntriesComposeEnabled(properties, false);
        RaftServerConfigKeys.Log.setSegmentCacheNumMax(properties, 2);
        RaftServerConfigKeys.Log.setPurgeGap(properties, 1);
        // A member that is down gets a checkpoint when it returns, instead of holding on to the log.
        RaftServerConfigKeys.Log.setPurgeUptoSnapshotIndex(properties, true);
        RaftServerConfigKeys.Log.Appender.setBufferByteLimit(properties, SizeInBytes.valueOf(RaftWire.MAX_ENTRY_BYTES));
        RaftServerConfigKeys.Log.Appender.setSnapshotChunkSizeMax(properties, SizeInBytes.valueOf("2MB"));
        return properties;
    }

    private static TimeDuration millis(long count) {
        return TimeDuration.valueOf(count, TimeUnit.MILLISECONDS);
    }
}
