package io.varve.daemon.trash;

import com.google.common.collect.Comparators;
import com.google.protobuf.ByteString;
import io.varve.client.api.KeptTrash;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaServerStatus;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.SetXattr;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes the longest {@code trash-keep} in the cluster apply, so that a host which was left at the default cannot delete
 * early when it becomes the leader. Each meta server or compute daemon that has the setting stores it in an xattr of the
 * system tree's root, under its own address. The value counts while the daemon belongs to the cluster, even if it is down.
 */
public final class TrashRetention {
    private static final Logger LOG = LoggerFactory.getLogger(TrashRetention.class);
    private static final Duration RETRY_PAUSE = Duration.ofSeconds(5);

    private TrashRetention() {}

    /** Stores this daemon's setting, if it has one. Keeps trying in the background until the cluster answers. */
    public static void publish(Config config) throws FsException {
        if (config.written(Setting.TRASH_KEEP) == null) {
            return;
        }
        Duration keep = config.get(Setting.TRASH_KEEP);
        ScheduledExecutorService timer = Threads.timer("varve-trash-keep");
        Runnable attempt = () -> {
            try {
                store(config, keep);
                LOG.info("Stored this daemon's trash-keep in the cluster.");
                timer.shutdown();
            } catch (IOException | RuntimeException e) {
                LOG.warn("This daemon's trash-keep is not stored in the cluster yet: {}", e.toString());
            }
        };
        timer.scheduleWithFixedDelay(attempt, 0, RETRY_PAUSE.toMillis(), TimeUnit.MILLISECONDS);
    }

    /** The longest of the given time and those that the cluster's current daemons have stored. */
    static Duration longest(Duration own, VarveClient client, ClusterStatus status) throws FsException {
        List<String> addresses = Stream.concat(
                        status.getMetaServersList().stream().map(MetaServerStatus::getAddress),
                        status.getDaemonsList().stream()
                                .map(each -> each.getDaemon().getAddress()))
                .toList();
        VarveFs fs = client.as(Caller.getDefaultInstance());
        Handle root = systemRoot(fs);
        Duration longest = own;
        for (String address : addresses) {
            ByteString stored = fs.getXattr(root, nameFor(address));
            if (stored != null) {
                longest = Comparators.max(longest, Duration.parse(stored.toStringUtf8()));
            }
        }
        return longest;
    }

    private static void store(Config config, Duration keep) throws IOException {
        try (VarveClient client = VarveClient.connect(config)) {
            VarveFs fs = client.as(Caller.getDefaultInstance());
            fs.setXattr(SetXattr.newBuilder()
                    .setName(Name.newBuilder().setInode(systemRoot(fs)).setName(nameFor(config.get(Setting.LISTEN))))
                    .setValue(ByteString.copyFromUtf8(keep.toString()))
                    .build());
        }
    }

    private static Handle systemRoot(VarveFs fs) throws FsException {
        return new VarveFiles(fs, Limits.SYSTEM_ROOT_INODE)
                .stat(ClusterPath.ROOT)
                .handle();
    }

    private static ByteString nameFor(String address) {
        return ByteString.copyFromUtf8(KeptTrash.SETTING_PREFIX + address);
    }
}
