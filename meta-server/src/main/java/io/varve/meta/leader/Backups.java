package io.varve.meta.leader;

import com.google.protobuf.ByteString;
import io.varve.meta.stored.Backup;
import io.varve.meta.stored.Command;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.BackupNote;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.ReadBackup;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Has the members take checkpoints together, streams a fresh one to an admin, and keeps track of such backups. */
final class Backups {
    private static final int PART_BYTES = 1 << 20;

    /** A backup that is never replaced must not keep old copies for ever. */
    private static final Duration LONGEST_KEPT = Duration.ofDays(14);

    /** A schedule that still fails says so again well within this. */
    private static final Duration FAILURE_SHOWN = Duration.ofMinutes(15);

    private final LeaderContext context;
    private final HostServer hostServer;
    private final Map<Connection, CompletableFuture<FileChannel>> open = new ConcurrentHashMap<>();

    private final Map<String, Failure> failuresByHost = new TreeMap<>();
    private boolean asking;
    private boolean forgetting;

    private record Failure(String sentence, long nanos) {}

    Backups(LeaderContext context, HostServer hostServer) {
        this.context = context;
        this.hostServer = hostServer;
    }

    void tick() {
        if (hostServer.isCheckpointDue()) {
            askForCheckpoints();
        }
        for (Backup backup : context.state().backups.all()) {
            if (!forgetting && context.wallMillis().getAsLong() - backup.getBegunMillis() > LONGEST_KEPT.toMillis()) {
                forgetting = true;
                context.log()
                        .submit(
                                Command.newBuilder()
                                        .setNoteBackup(
                                                backup.getNote().toBuilder().setAbandoned(true)),
                                outcome -> forgetting = false);
            }
        }
    }

    void report(ClusterStatus.Builder status) {
        status.setBackupMillis(context.state().backups.lastMillis());
        failuresByHost.values().removeIf(failure -> context.hasPassed(FAILURE_SHOWN, failure.nanos()));
        failuresByHost.values().forEach(failure -> status.addProblems(failure.sentence()));
    }

    void handle(Call call, ReadBackup request) throws FsException {
        BackupNote note = request.getNote();
        if (!request.hasNote()) {
            read(call, request.getOffset());
        } else if (!note.getFailure().isEmpty()) {
            failuresByHost.put(note.getHost(), new Failure(note.getFailure(), context.now()));
            call.reply();
        } else {
            FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "Noting a backup");
            if (note.getStored()) {
                failuresByHost.remove(note.getHost());
            }
            context.log().submit(Command.newBuilder().setNoteBackup(note), outcome -> call.reply());
        }
    }

    private void askForCheckpoints() {
        if (!asking && context.state().level() >= FeatureLevel.SECOND) {
            asking = true;
            context.log()
                    .submit(Command.newBuilder().setCheckpoint(Empty.getDefaultInstance()), outcome -> asking = false);
        }
    }

    private void read(Call call, long offset) throws FsException {
        Connection connection = call.connection();
        if (offset == 0) {
            CompletableFuture<FileChannel> fresh = hostServer.openFreshCheckpoint();
            close(open.put(connection, fresh));
            // So a cluster with regular backups is compared regularly, however little changes.
            fresh.thenRunAsync(this::askForCheckpoints, context.locked());
            connection.closed().thenRun(() -> close(open.remove(connection)));
        }
        CompletableFuture<FileChannel> file = open.get(connection);
        if (file == null) {
            throw FsException.of(Code.EIO, "The leader changed during the backup; make it again.");
        }
        file.whenCompleteAsync((channel, failure) -> {
            try {
                if (failure != null) {
                    throw FsException.from(failure);
                }
                ByteBuffer part = ByteBuffer.allocate(PART_BYTES);
                channel.read(part, offset);
                call.reply(MetaReply.newBuilder()
                        .setValue(ByteString.copyFrom(part.flip()))
                        .build());
            } catch (IOException | IllegalArgumentException e) {
                call.fail(e);
            }
        });
    }

    private static void close(@Nullable CompletableFuture<FileChannel> file) {
        if (file != null) {
            file.thenAccept(channel -> {
                try {
                    channel.close();
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            });
        }
    }
}
