package io.varve.daemon.trash;

import com.google.common.collect.Comparators;
import io.varve.client.api.ClusterAdmin;
import io.varve.client.api.Home;
import io.varve.client.api.Trash;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.OptionalInt;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Deletes expired checkpoints from every user's trash. It runs beside the leading meta server, as HDFS's runs in the
 * active NameNode. It acts as each trash's owner, so it can delete nothing that the owner could not.
 */
public final class TrashEmptier implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(TrashEmptier.class);
    private static final Duration SHORTEST_PAUSE = Duration.ofMillis(250);
    private static final Duration LONGEST_PAUSE = Duration.ofMinutes(10);
    private static final Duration LONGEST_CHECKPOINT = Duration.ofHours(1);
    /** The group of a user whom this machine does not know; no file can have it. */
    private static final int NO_GROUP = -1;

    private final Config config;
    private final Duration ownKeep;
    private final ScheduledExecutorService timer = Threads.timer("varve-trash");

    /** Starts the timer. Only the rounds that fall while this meta server leads do anything. */
    public TrashEmptier(Config config, BooleanSupplier isLeader) throws FsException {
        this.config = config;
        ownKeep = config.get(Setting.TRASH_KEEP);
        long pauseMillis = Comparators.max(SHORTEST_PAUSE, Comparators.min(ownKeep.dividedBy(8), LONGEST_PAUSE))
                .toMillis();
        if (!ownKeep.isZero()) {
            // The first round comes early, for a cluster that is never up for long.
            timer.scheduleWithFixedDelay(() -> round(isLeader), pauseMillis / 20, pauseMillis, TimeUnit.MILLISECONDS);
        }
    }

    /** Connects for each round, so that a meta server holds no session with its own cluster in between. */
    private void round(BooleanSupplier isLeader) {
        if (!isLeader.getAsBoolean()) {
            return;
        }
        try (ClusterAdmin admin = new ClusterAdmin(config, config.get(Setting.CLUSTER_WAIT));
                VarveClient client = VarveClient.connect(config)) {
            ClusterStatus status = admin.status();
            // Below this level, a host of the previous release may have a longer trash-keep that it has not stored.
            if (status.getFeatureLevel() >= FeatureLevel.SECOND) {
                emptyAll(client, TrashRetention.longest(ownKeep, client, status));
            }
        } catch (IOException | RuntimeException e) {
            LOG.warn("The trash was not emptied: {}", e.toString());
        }
    }

    private void emptyAll(VarveClient client, Duration keep) throws IOException {
        VarveFiles files = new VarveFiles(client.as(Caller.getDefaultInstance()), Limits.ROOT_INODE);
        if (files.findLink(Home.USERS) == null) {
            return;
        }
        files.list(Home.USERS, (home, stat) -> {
            try {
                Stat directory = stat.isSymlink() ? files.stat(home) : stat;
                Stat trash = directory.isDirectory() ? files.fs().find(directory.handle(), Trash.NAME) : null;
                if (trash != null && trash.isDirectory() && trash.size() > 0 && belongs(home, directory, trash)) {
                    empty(client, home.child(Trash.NAME), trash, keep);
                }
            } catch (FsException e) {
                if (e.code() == Code.EINTR || e.code() == Code.UNREACHABLE) {
                    throw e;
                }
                LOG.warn("The trash of {} was not emptied: {}", home, e.getMessage());
            }
        });
    }

    /**
     * Checks the trash's owner. A user can rename someone else's directory in their home to .Trash, and it must not
     * then be emptied.
     */
    private static boolean belongs(ClusterPath home, Stat directory, Stat trash) {
        int owner = trash.attributes().getUid();
        OptionalInt named = UserNames.uid(home.name().toStringUtf8());
        return named.isPresent()
                ? owner == named.getAsInt()
                : owner != 0 && owner == directory.attributes().getUid();
    }

    private void empty(VarveClient client, ClusterPath path, Stat root, Duration keep) throws IOException {
        int uid = root.attributes().getUid();
        List<Integer> groups = UserNames.groupsOf(uid);
        Caller owner = Caller.newBuilder()
                .setUid(uid)
                .setGid(groups.isEmpty() ? NO_GROUP : groups.get(0))
                .addAllGroups(groups)
                .build();
        Trash trash = new Trash(new VarveFiles(client.as(owner), Limits.ROOT_INODE), path, root);
        trash.checkpoint(Comparators.min(keep.dividedBy(8), LONGEST_CHECKPOINT));
        trash.expire(keep);
    }

    @Override
    public void close() {
        timer.shutdownNow();
    }
}
