package io.varve.hadoop.fs;

import io.varve.client.api.VarveFs;
import io.varve.client.hdfs.Acls;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.Policies;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.jspecify.annotations.Nullable;

/** A status that remembers its inode, so that a path handle can be made from it. */
final class VarveFileStatus extends FileStatus {
    private static final long serialVersionUID = 1;

    /** Lost when the status is sent to another JVM. */
    private final transient @Nullable Stat stat;

    private VarveFileStatus(Path path, Stat stat, long blockSize, boolean hasAcl) {
        super(
                stat.isRegular() ? stat.size() : 0,
                stat.isDirectory(),
                stat.isDirectory() ? 0 : stat.attributes().getReplication(),
                stat.isDirectory() ? 0 : blockSize,
                TimeUnit.NANOSECONDS.toMillis(stat.attributes().getMtimeNanos()),
                TimeUnit.NANOSECONDS.toMillis(stat.attributes().getAtimeNanos()),
                SetIdPermission.of(stat),
                UserNames.user(stat.attributes().getUid()),
                UserNames.group(stat.attributes().getGid()),
                null,
                path,
                hasAcl,
                false,
                Policies.isCoded(stat.attributes().getPolicy()));
        this.stat = stat;
    }

    static VarveFileStatus of(Cluster cluster, VarveFs fs, Path path, Stat stat) throws IOException {
        boolean hasAcl = Acls.exist(fs, stat);
        return new VarveFileStatus(path, stat, BlockLocations.blockSize(stat, cluster.blockSize()), hasAcl);
    }

    static FsPermission permission(Stat stat) {
        return new FsPermission((short) (stat.attributes().getMode() & (Modes.STICKY | 0777)));
    }

    @Nullable
    Stat stat() {
        return stat;
    }
}
