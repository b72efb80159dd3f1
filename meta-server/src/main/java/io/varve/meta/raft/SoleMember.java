package io.varve.meta.raft;

import com.google.common.io.Closer;
import com.google.common.util.concurrent.Uninterruptibles;
import io.varve.meta.stored.Batch;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Member;
import io.varve.protocol.wire.MetaServerStatus;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import org.apache.ratis.proto.RaftProtos.LogEntryProto;
import org.apache.ratis.proto.RaftProtos.RaftConfigurationProto;
import org.apache.ratis.proto.RaftProtos.StateMachineLogEntryProto;
import org.apache.ratis.protocol.ClientId;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.server.protocol.TermIndex;
import org.apache.ratis.server.storage.RaftStorage;
import org.apache.ratis.server.storage.RaftStorageMetadata;
import org.apache.ratis.thirdparty.com.google.protobuf.InvalidProtocolBufferException;
import org.apache.ratis.thirdparty.com.google.protobuf.UnsafeByteOperations;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A group of one, where an entry is committed as soon as it is synced. One thread writes and applies it, for a fraction
 * of what Ratis's four would spend. The files are Ratis's own, so that it can take over when a second member comes.
 */
public final class SoleMember implements Membership {
    private static final Logger LOG = LoggerFactory.getLogger(SoleMember.class);
    private static final Duration STOP_LIMIT = Duration.ofSeconds(30);

    private final Member self;
    private final Path groupFolder;
    private final CheckpointStorage checkpoints;
    private final Host host;
    private final ClientId clientId = ClientId.randomId();
    private final ExecutorService thread = Threads.pool("varve-log", 1);
    private final Closer resources = Closer.create();
    private volatile boolean leading;

    // These belong to the thread once it leads.
    private @Nullable SegmentWriter writer;
    private long term;
    private long lastIndex;

    /** The meta server that this member runs in. */
    public interface Host {
        /** Stops the server if it fails. */
        void apply(Batch batch, TermIndex position, int loggedBytes);

        /** Close this member, and go on with Ratis. It must not block. */
        void grow();

        void logFailed(Throwable cause);
    }

    public SoleMember(Member self, Path groupFolder, CheckpointStorage checkpoints, Host host) {
        this.self = self;
        this.groupFolder = groupFolder;
        this.checkpoints = checkpoints;
        this.host = host;
    }

    /** Whether the newest configuration that Ratis would find names this member and no other. A founder starts so. */
    public static boolean isAlone(Member self, boolean founder, Path groupFolder) throws IOException {
        List<LogEntryProto> configurations = new ArrayList<>();
        Path applied = appliedConfiguration(groupFolder);
        if (Files.exists(applied)) {
            try {
                configurations.add(LogEntryProto.parseFrom(Files.readAllBytes(applied)));
            } catch (InvalidProtocolBufferException e) {
                throw LogCheck.damaged(applied, "its list of members cannot be read");
            }
        }
        for (Segment segment : Segment.list(groupFolder)) {
            segment.forEachEntry(entry -> {
                if (entry.hasConfigurationEntry()) {
                    configurations.add(entry);
                }
            });
        }
        return configurations.stream()
                .max(Comparator.comparingLong(LogEntryProto::getIndex))
                .map(newest -> namesOnly(self, newest.getConfigurationEntry()))
                .orElse(founder);
    }

    /** Applies the log from the checkpoint on, and leads. */
    @Override
    public void start() throws IOException {
        resources.register(new HeldPort(self.getRaftAddress()));
        term = beginTerm();
        lastIndex = checkpointIndex();
        for (Segment segment : Segment.list(groupFolder)) {
            replay(segment);
        }
        writer = new SegmentWriter(groupFolder, lastIndex + 1);
        resources.register(writer::close);
        leading = true;
    }

    @Override
    public CompletableFuture<?> append(Batch batch) {
        CompletableFuture<?> committed = new CompletableFuture<>();
        try {
            thread.execute(() -> commit(batch, committed));
        } catch (RejectedExecutionException closed) {
            committed.completeExceptionally(notLeading());
        }
        return committed;
    }

    @Override
    public void purgeLog() {
        try {
            thread.execute(this::deleteOldSegments);
        } catch (RejectedExecutionException closed) {
            LOG.debug("The log is left for the next checkpoint to purge");
        }
    }

    @Override
    public boolean knowsLeader() {
        return leading;
    }

    @Override
    public boolean isLeading() {
        return leading;
    }

    @Override
    public boolean isAlone() {
        return true;
    }

    @Override
    public List<MetaServerStatus> members() {
        return List.of(MetaServerStatus.newBuilder()
                .setAddress(self.getAddress())
                .setLeader(leading)
                .setUp(true)
                .build());
    }

    /** Hands the log to Ratis, which answers the joining server when it retries. */
    @Override
    public CompletableFuture<?> add(Member member) {
        host.grow();
        return CompletableFuture.failedFuture(
                FsException.of(Code.EAGAIN, "The only meta server is getting ready for company."));
    }

    @Override
    public CompletableFuture<?> remove(String address) {
        return address.equals(self.getAddress())
                ? CompletableFuture.failedFuture(RaftGroupServer.noMajorityLeft())
                : CompletableFuture.completedFuture(address);
    }

    /** Nothing is written or applied once this has returned. */
    @Override
    public synchronized void close() throws IOException {
        leading = false;
        thread.shutdown();
        if (!Uninterruptibles.awaitTerminationUninterruptibly(thread, STOP_LIMIT)) {
            throw FsException.of(Code.EIO, "The disk is not finishing a write to the log in %s.", groupFolder);
        }
        resources.close();
    }

    private static Path appliedConfiguration(Path groupFolder) {
        return Segment.folderOf(groupFolder).resolve("raft-meta.conf");
    }

    private static boolean namesOnly(Member self, RaftConfigurationProto configuration) {
        return configuration.getOldPeersCount() == 0
                && configuration.getPeersCount() == 1
                && configuration.getPeers(0).getId().toStringUtf8().equals(self.getId());
    }

    /**
     * Raises the term, as an election would: a server that was joining may hold entries of the last term that this
     * disk lacks.
     */
    private long beginTerm() throws IOException {
        try (RaftStorage storage = RaftGroupServer.storage(groupFolder, RaftStorage.StartupOption.RECOVER)) {
            storage.initialize();
            long next = storage.getMetadataFile().getMetadata().getTerm() + 1;
            storage.getMetadataFile().persist(RaftStorageMetadata.valueOf(next, RaftPeerId.valueOf(self.getId())));
            DurableFiles.sync(Segment.folderOf(groupFolder));
            return next;
        }
    }

    private void replay(Segment segment) throws IOException {
        long before = lastIndex;
        segment.forEachEntry(entry -> {
            if (entry.getIndex() > lastIndex) {
                lastIndex = entry.getIndex();
                if (entry.hasStateMachineLogEntry()) {
                    host.apply(
                            Batch.parseFrom(
                                    entry.getStateMachineLogEntry().getLogData().asReadOnlyByteBuffer()),
                            TermIndex.valueOf(entry),
                            entry.getSerializedSize());
                }
            }
            if (namesOnly(self, entry.getConfigurationEntry())) {
                // Saved apart, since the segment that holds it will be purged.
                DurableFiles.replace(appliedConfiguration(groupFolder), entry.toByteArray());
            }
        });
        if (lastIndex == before) {
            // The checkpoint covers this whole segment. Keeping it could leave a gap in the log before the next one.
            Files.delete(segment.file());
        } else if (segment.isOpen()) {
            segment.finish(lastIndex);
        }
    }

    private void commit(Batch batch, CompletableFuture<?> committed) {
        if (!leading) {
            committed.completeExceptionally(notLeading());
            return;
        }
        boolean logged = false;
        try {
            LogEntryProto entry = LogEntryProto.newBuilder()
                    .setTerm(term)
                    .setIndex(++lastIndex)
                    .setStateMachineLogEntry(StateMachineLogEntryProto.newBuilder()
                            .setClientId(clientId.toByteString())
                            .setCallId(lastIndex)
                            .setLogData(UnsafeByteOperations.unsafeWrap(batch.toByteArray())))
                    .build();
            Objects.requireNonNull(writer).append(entry);
            logged = true;
            host.apply(batch, TermIndex.valueOf(term, lastIndex), entry.getSerializedSize());
            committed.complete(null);
        } catch (IOException | RuntimeException | Error e) {
            // The log or the state may be half changed, so no further entry may be written.
            leading = false;
            if (!logged) {
                host.logFailed(e);
            }
            committed.completeExceptionally(e);
        }
    }

    private void deleteOldSegments() {
        try {
            for (Segment segment : Segment.list(groupFolder)) {
                if (!segment.isOpen() && segment.last() <= checkpointIndex()) {
                    Files.delete(segment.file());
                }
            }
        } catch (IOException e) {
            LOG.warn("Cannot delete the log before the checkpoint: {}", e.toString());
        }
    }

    private long checkpointIndex() {
        return Objects.requireNonNull(checkpoints.getLatestSnapshot()).getIndex();
    }

    private static FsException notLeading() {
        return FsException.of(Code.NOT_LEADER, "This meta server has stopped leading.");
    }
}
