package io.varve.meta.leader;

import com.google.protobuf.ByteString;
import io.varve.meta.stored.Command;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.MetaReply;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Has the members take checkpoints together, and streams a fresh one to an admin, a part at a time. */
final class Backups {
    private static final int PART_BYTES = 1 << 20;

    private final LeaderContext context;
    private final HostServer hostServer;
    private final Map<Connection, CompletableFuture<FileChannel>> open = new ConcurrentHashMap<>();

    private boolean asking;

    Backups(LeaderContext context, HostServer hostServer) {
        this.context = context;
        this.hostServer = hostServer;
    }

    void tick() {
        if (hostServer.isCheckpointDue()) {
            askForCheckpoints();
        }
    }

    private void askForCheckpoints() {
        if (!asking && context.state().level() >= FeatureLevel.SECOND) {
            asking = true;
            context.log()
                    .submit(Command.newBuilder().setCheckpoint(Empty.getDefaultInstance()), outcome -> asking = false);
        }
    }

    void read(Call call, long offset) throws FsException {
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
