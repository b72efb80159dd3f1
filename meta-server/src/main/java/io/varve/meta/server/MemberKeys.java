package io.varve.meta.server;

import com.google.common.collect.Lists;
import io.varve.meta.audit.AuditLog;
import io.varve.meta.raft.CheckpointStorage;
import io.varve.meta.raft.Membership;
import io.varve.meta.stored.KeyInUse;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.EncryptionKeys;
import io.varve.protocol.wire.MemberEncryption;
import io.varve.protocol.wire.MemberEncryption.Stage;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.apache.ratis.statemachine.impl.SingleFileSnapshotInfo;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** This member's part in a change of key: it stores the key, and then rids its folder of all that is not under it. */
final class MemberKeys implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(MemberKeys.class);
    private static final long PAUSE_NANOS = Duration.ofSeconds(1).toNanos();

    private final Replica replica;
    private final Membership group;
    private final AuditLog audit;
    private final ExecutorService threads;
    private final AtomicBoolean working = new AtomicBoolean();
    private volatile MemberEncryption reached = MemberEncryption.getDefaultInstance();
    private long lookedNanos;

    MemberKeys(Replica replica, Membership group, AuditLog audit) {

        this.replica = replica;
        this.group = group;
        this.audit = audit;
        threads = replica.environment.pool("varve-keys", 2);
        lookedNanos = replica.environment.nanoTime() - PAUSE_NANOS;
    }

    void store(Call call, EncryptionKeys keys) throws FsException {
        call.peer().require(HostRole.META);
        threads.execute(() -> {
            try {
                replica.keys.store(keys.getKeysList());
                call.reply();
            } catch (IOException | RuntimeException e) {
                call.fail(e);
            }
        });
    }

    MemberEncryption progress() {
        long key = replica.key().getId();
        MemberEncryption known = reached;
        return known.getKey() == key
                ? known
                : MemberEncryption.newBuilder().setKey(key).build();
    }

    void tick() {
        KeyInUse key = replica.key();
        long now = replica.environment.nanoTime();
        if (key.getId() != Keys.PLAIN
                && progress().getStage() != Stage.DONE
                && now - lookedNanos >= PAUSE_NANOS
                && !working.getAndSet(true)) {
            lookedNanos = now;
            threads.execute(() -> {
                try {
                    advance(key);
                } catch (IOException | UncheckedIOException e) {
                    LOG.warn("This meta server's files cannot be put under the new key yet: {}", e.toString());
                } finally {
                    working.set(false);
                }
            });
        }
    }

    @Override
    public void close() {
        threads.shutdownNow();
    }

    private void advance(KeyInUse key) throws IOException {
        SingleFileSnapshotInfo checkpoint = replica.checkpoints.getLatestSnapshot();
        if (checkpoint == null
                || checkpoint.getIndex() < key.getLastOlderEntry()
                || group.firstStoredIndex() <= key.getLastOlderEntry()) {
            reach(key, Stage.OLD_LOG);
            group.purgeLog();
            return;
        }
        reach(key, Stage.OTHER_FILES);
        deleteOldCheckpoints(checkpoint);
        audit.reencrypt(key.getId());
        reach(key, Stage.DONE);
    }

    /**
     * A crash can leave one beside the newest, and a transfer from the leader that broke off anywhere in Ratis's folders. Those
     * are synced, or a power cut could bring back a checkpoint or a file of the log.
     */
    private void deleteOldCheckpoints(SingleFileSnapshotInfo newest) throws IOException {
        replica.checkpoints.dropOlder();
        Path own = folderOf(newest.getFile().getPath());
        DurableFiles.sync(own);
        List<Path> paths;
        try (Stream<Path> tree = Files.walk(folderOf(own))) {
            paths = tree.toList();
        }
        for (Path path : Lists.reverse(paths)) {
            if (CheckpointStorage.indexOf(path).orElse(Long.MAX_VALUE) < newest.getIndex()) {
                Files.deleteIfExists(path);
            } else if (Files.isDirectory(path)) {
                DurableFiles.sync(path);
            }
        }
    }

    private static Path folderOf(Path file) {
        return Objects.requireNonNull(file.getParent());
    }

    private void reach(KeyInUse key, Stage stage) {
        reached = MemberEncryption.newBuilder()
                .setKey(key.getId())
                .setStage(stage)
                .build();
    }
}
