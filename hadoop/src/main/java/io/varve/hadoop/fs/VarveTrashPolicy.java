package io.varve.hadoop.fs;

import io.varve.client.api.Home;
import io.varve.client.api.Trash;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import java.io.IOException;
import java.time.Duration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.TrashPolicyDefault;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives Hadoop's shell, Hive and others the trash of {@code varve fs -rm}. Other file systems keep Hadoop's. */
public final class VarveTrashPolicy extends TrashPolicyDefault {
    /** Hadoop's own, where scripts and logging settings expect the message. */
    private static final Logger LOG = LoggerFactory.getLogger(TrashPolicyDefault.class);

    private interface Upkeep {
        void run(Trash trash, Duration keep) throws IOException;
    }

    /** Returns false if the caller is to delete the path instead. */
    @Override
    public boolean moveToTrash(Path path) throws IOException {
        VarveFileSystem varve = VarveFileSystem.behind(fs);
        if (varve == null) {
            return super.moveToTrash(path);
        }
        Duration keep = keep(varve);
        return !keep.isZero()
                && varve.perform(path, (files, at) -> {
                    Home home = home(varve, files);
                    Stat victim = files.findLink(at);
                    if (victim == null) {
                        throw Failures.notFound(at);
                    } else if (at.isRoot()) {
                        throw new IOException("The root cannot be removed");
                    } else if (home.hasInTrash(at)) {
                        return false;
                    }
                    String where = home.discard(at, victim, keep)
                            .map(moved -> " at: " + varve.spelling(path).apply(moved))
                            .orElse("; 'varve trash restore' brings it back");
                    LOG.info("Moved: '{}' to trash{}", path, where);
                    return true;
                });
    }

    @Override
    public void createCheckpoint() throws IOException {
        if (!maintain((trash, keep) -> trash.checkpoint(Duration.ZERO))) {
            super.createCheckpoint();
        }
    }

    @Override
    public void deleteCheckpoint() throws IOException {
        if (!maintain(Trash::expire)) {
            super.deleteCheckpoint();
        }
    }

    @Override
    public void deleteCheckpointsImmediately() throws IOException {
        if (!maintain((trash, keep) -> trash.expire(Duration.ZERO))) {
            super.deleteCheckpointsImmediately();
        }
    }

    /** Returns false on another file system. */
    private boolean maintain(Upkeep upkeep) throws IOException {
        VarveFileSystem varve = VarveFileSystem.behind(fs);
        if (varve != null) {
            varve.cluster().run(ClusterPath.ROOT, files -> {
                Trash existing = home(varve, files).existingTrash();
                if (existing != null) {
                    upkeep.run(existing, keep(varve));
                }
            });
        }
        return varve != null;
    }

    /** As in HDFS, the client's {@code fs.trash.interval} counts only if the cluster's trash is off. */
    private Duration keep(VarveFileSystem varve) throws IOException {
        Duration keep = varve.cluster().trashKeep();
        return keep.isZero() ? Duration.ofMillis(deletionInterval) : keep;
    }

    private static Home home(VarveFileSystem varve, VarveFiles files) {
        int uid = varve.cluster().caller().getUid();
        return new Home(files, UserNames.user(uid), uid);
    }
}
