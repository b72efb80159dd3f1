package io.varve.meta.server;

import com.google.common.base.Preconditions;
import com.google.common.base.Throwables;
import com.google.protobuf.UnsafeByteOperations;
import io.varve.meta.apply.Commands;
import io.varve.meta.encryption.Envelope;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.leader.Group;
import io.varve.meta.leader.Leader;
import io.varve.meta.raft.CheckpointStorage;
import io.varve.meta.raft.Proposer;
import io.varve.meta.state.CheckpointFile;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.TrustTable;
import io.varve.meta.store.Shard;
import io.varve.meta.stored.Batch;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.KeyInUse;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaRequest;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.random.RandomGenerator;
import org.apache.ratis.proto.RaftProtos.LogEntryProto;
import org.apache.ratis.proto.RaftProtos.RoleInfoProto;
import org.apache.ratis.protocol.Message;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.protocol.TermIndex;
import org.apache.ratis.server.raftlog.RaftLog;
import org.apache.ratis.server.storage.RaftStorage;
import org.apache.ratis.statemachine.TransactionContext;
import org.apache.ratis.statemachine.impl.BaseStateMachine;
import org.apache.ratis.statemachine.impl.SingleFileSnapshotInfo;
import org.apache.ratis.util.LifeCycle;
import org.jspecify.annotations.Nullable;

/** This member's copy of the state: what the log is applied to, and where the leader lives while this one leads. */
public final class Replica extends BaseStateMachine implements Proposer.Applier {
    private static final CompletableFuture<Message> APPLIED = CompletableFuture.completedFuture(Message.EMPTY);

    /** Guards the state and the leader. */
    final Object lock = new Object();

    final Environment environment;
    final UUID cluster;
    final Keyring keys;
    final CheckpointStorage checkpoints;
    private final Shard.Factory shards;
    final Consumer<Throwable> onFatal;
    /** Held while a frozen view is open, and while the state is being replaced. */
    private final Semaphore viewing = new Semaphore(1, true);

    private volatile Consumer<View> onCheckpointEntry = View::close;

    private @Nullable MetaState state;
    private volatile @Nullable Leader leader;
    private volatile long loggedBytes;
    private volatile boolean broken;
    private volatile KeyInUse key = KeyInUse.getDefaultInstance();
    private final RandomGenerator secureRandom;
    /** On the leader, Ratis is behind the state: see {@link Proposer}. */
    private volatile long reachedByRatis = RaftLog.INVALID_LOG_INDEX;

    /** The state as it was at a position in the log. Only one is open at a time. */
    final class View implements AutoCloseable {
        final FrozenState state;
        final TermIndex position = getLastAppliedTermIndex();
        final long loggedBytes = loggedBytes();

        private View(MetaState live) {
            state = live.freeze(lock);
        }

        @Override
        public void close() {
            state.close();
            viewing.release();
        }
    }

    public Replica(
            Environment environment,
            Keyring keys,
            CheckpointStorage checkpoints,
            Shard.Factory shards,
            Consumer<Throwable> onFatal) {
        this.environment = environment;
        this.shards = shards;
        this.keys = keys;
        cluster = keys.cluster();
        secureRandom = environment.secureRandom();
        this.checkpoints = checkpoints;
        this.onFatal = onFatal;
    }

    /** Replaces the state with the newest checkpoint. A member that has just joined has none yet. */
    public void load() throws IOException {
        awaitOtherView();
        try {
            checkpoints.rescan();
            SingleFileSnapshotInfo checkpoint = checkpoints.getLatestSnapshot();
            if (checkpoint == null) {
                return;
            }
            synchronized (lock) {
                resign("Its state is being replaced.");
                // From now on, so that no entry is applied while there is no state.
                setLastAppliedTermIndex(checkpoint.getTermIndex());
                if (state != null) {
                    state.close();
                    state = null;
                }
            }
            MetaState loaded = CheckpointFile.read(checkpoint.getFile().getPath(), keys, shards);
            synchronized (lock) {
                state = loaded;
                key = loaded.key();
            }
        } finally {
            viewing.release();
        }
    }

    /** Waits for any other view to be closed. */
    View view() throws FsException {
        awaitOtherView();
        View view = null;
        try {
            synchronized (lock) {
                if (state == null || broken) {
                    throw FsException.of(Code.EIO, "This meta server has no state to read.");
                }
                view = new View(state);
                return view;
            }
        } finally {
            if (view == null) {
                viewing.release();
            }
        }
    }

    private void awaitOtherView() {
        environment.yieldUntil(() -> !isBeingViewed());
        viewing.acquireUninterruptibly();
    }

    boolean isBeingViewed() {
        return viewing.availablePermits() == 0;
    }

    /** The listener is given a view at each entry that asks for a checkpoint. It must not block, and must close it. */
    void onCheckpointEntry(Consumer<View> listener) {
        onCheckpointEntry = listener;
    }

    /** Zero while this member has no state. */
    int featureLevel() {
        synchronized (lock) {
            return state == null ? 0 : state.level();
        }
    }

    /** Null while this member has no state. */
    @Nullable
    TrustTable trust() {
        synchronized (lock) {
            return state == null ? null : state.trust;
        }
    }

    /** The state's, without its lock. */
    KeyInUse key() {
        return key;
    }

    /** The batch as the log is to hold it. */
    Batch encrypt(Batch batch, long id) throws FsException {
        if (id == Keys.PLAIN) {
            return batch;
        }
        byte[] envelope =
                Envelope.encrypt(keys.require(id, "The log"), Keys.Purpose.LOG, batch.toByteArray(), secureRandom);
        return Batch.newBuilder()
                .setFeatureLevel(batch.getFeatureLevel())
                .setEncrypted(UnsafeByteOperations.unsafeWrap(envelope))
                .build();
    }

    /** The batch that an entry of the log holds. */
    public Batch decrypt(Batch logged) throws IOException {
        if (logged.getEncrypted().isEmpty()) {
            return logged;
        }
        byte[] plain = Envelope.decrypt(
                keys.require(keyOf(logged), "The log"),
                Keys.Purpose.LOG,
                logged.getEncrypted().toByteArray());
        if (plain == null) {
            throw FsException.of(
                    Code.EIO, "An entry of the log has been altered; replace this meta server with an empty one.");
        }
        return Batch.parseFrom(plain);
    }

    private static long keyOf(Batch logged) {
        return Envelope.keyOf(logged.getEncrypted());
    }

    /** Bytes of log applied since this process started. */
    long loggedBytes() {
        return loggedBytes;
    }

    /** Returns false if this member is not leading. */
    boolean handle(Call call, MetaRequest request) throws FsException {
        // A follower's event loops also take the leader's heartbeats, so they do not wait while an entry is applied.
        Leader last = leader;
        if (last == null || last.hasResigned()) {
            return false;
        }
        synchronized (lock) {
            return leader != null && leader.handle(call, request);
        }
    }

    void tick(Group group, Function<MetaState, Leader> newLeader) {
        synchronized (lock) {
            if (leader != null && !leader.hasResigned()) {
                leader.tick();
            } else if (state != null && !broken && group.isLeading()) {
                leader = newLeader.apply(state);
            }
        }
    }

    /** Stops serving and applying for good. */
    void halt(String reason) {
        broken = true;
        resign(reason);
    }

    @Override
    public void initialize(RaftServer server, RaftGroupId groupId, RaftStorage storage) throws IOException {
        super.initialize(server, groupId, storage);
        getLifeCycle().transition(LifeCycle.State.STARTING);
        getLifeCycle().transition(LifeCycle.State.RUNNING);
    }

    @Override
    public CheckpointStorage getStateMachineStorage() {
        return checkpoints;
    }

    @Override
    public CompletableFuture<Message> applyTransaction(TransactionContext transaction) {
        LogEntryProto entry = transaction.getLogEntry();
        reachedByRatis = entry.getIndex();
        try {
            if (entry.getIndex() > appliedIndex()) {
                apply(
                        Batch.parseFrom(
                                entry.getStateMachineLogEntry().getLogData().asReadOnlyByteBuffer()),
                        TermIndex.valueOf(entry),
                        entry.getSerializedSize());
            }
            return APPLIED;
        } catch (IOException | RuntimeException e) {
            stopApplying(e);
            return CompletableFuture.failedFuture(e);
        }
    }

    @Override
    public void notifyTermIndexUpdated(long term, long index) {
        reachedByRatis = index;
        super.notifyTermIndexUpdated(term, index);
    }

    @Override
    public long appliedIndex() {
        return getLastAppliedTermIndex().getIndex();
    }

    @Override
    public void apply(Batch logged, TermIndex position, int entryBytes) {
        synchronized (lock) {
            if (position.getIndex() <= appliedIndex()) {
                return;
            }
            try {
                Preconditions.checkState(!broken, "The server is stopping.");
                Batch batch = decrypt(logged);
                if (leader == null || !leader.apply(batch)) {
                    Commands.apply(Objects.requireNonNull(state), batch, (outcome, index) -> {});
                }
                noteKeyOf(logged, position.getIndex());
                loggedBytes += entryBytes;
                updateLastAppliedTermIndex(position);
                // A member that has another view open skips this checkpoint.
                if (batch.getCommandsList().stream().anyMatch(Command::hasCheckpoint) && viewing.tryAcquire()) {
                    onCheckpointEntry.accept(new View(Objects.requireNonNull(state)));
                }
            } catch (IOException e) {
                stopApplying(e);
                throw new UncheckedIOException(e);
            } catch (RuntimeException | Error e) {
                // Half an entry may have been applied, and going on would serve or save that.
                stopApplying(e);
                throw e;
            }
        }
    }

    private void noteKeyOf(Batch logged, long index) {
        MetaState applied = Objects.requireNonNull(state);
        if (keyOf(logged) != applied.key().getId()) {
            applied.useKey(applied.key().toBuilder().setLastOlderEntry(index).build());
            key = applied.key();
        }
    }

    private void stopApplying(Throwable cause) {
        if (!broken) {
            halt("It could not apply the log.");
            onFatal.accept(cause);
        }
    }
    /** Checkpoints are written in the background, so Ratis is only told of the newest. */
    @Override
    public long takeSnapshot() {
        SingleFileSnapshotInfo checkpoint = checkpoints.getLatestSnapshot();
        return checkpoint == null || checkpoint.getIndex() > reachedByRatis
                ? RaftLog.INVALID_LOG_INDEX
                : checkpoint.getIndex();
    }

    @Override
    public void pause() {
        try {
            checkpoints.syncReceived();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        if (getLifeCycle().compareAndTransition(LifeCycle.State.RUNNING, LifeCycle.State.PAUSING)) {
            getLifeCycle().transition(LifeCycle.State.PAUSED);
        }
    }

    @Override
    public void reinitialize() throws IOException {
        try {
            checkpoints.syncReceived();
            load();
        } catch (IOException e) {
            onFatal.accept(e);
            throw e;
        }
        getLifeCycle().transition(LifeCycle.State.STARTING);
        getLifeCycle().transition(LifeCycle.State.RUNNING);
    }

    @Override
    public void notifyLogFailed(Throwable cause, @Nullable LogEntryProto failedEntry) {
        onFatal.accept(FsException.of(
                Code.EIO,
                "Cannot write the log: %s.",
                Throwables.getRootCause(cause).getMessage()));
    }

    @Override
    public void notifyServerShutdown(RoleInfoProto role, boolean allServer) {
        onFatal.accept(
                FsException.of(
                        Code.EIO,
                        "This meta server has been taken out of the group, or its log has stopped; empty its data folder to let it join again."));
    }

    void resign(String reason) {
        synchronized (lock) {
            if (leader != null) {
                leader.resign(reason);
            }
        }
    }
}
