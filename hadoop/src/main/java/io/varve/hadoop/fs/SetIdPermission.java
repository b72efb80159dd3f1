package io.varve.hadoop.fs;

import io.varve.client.model.Stat;
import io.varve.protocol.meta.Modes;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * The permission of a set-uid or set-gid inode. FsPermission cannot hold those bits, but a copying program passes this
 * same object from the source's status to the target's {@code setPermission}, so they can travel in it.
 */
final class SetIdPermission extends FsPermission {
    private static final long serialVersionUID = 1;

    private final int mode;
    private final int uid;
    private final int gid;

    private SetIdPermission(Stat stat) {
        super(VarveFileStatus.permission(stat).toShort());
        mode = stat.attributes().getMode();
        uid = stat.attributes().getUid();
        gid = stat.attributes().getGid();
    }

    static FsPermission of(Stat stat) {
        return isSetId(stat) ? new SetIdPermission(stat) : VarveFileStatus.permission(stat);
    }

    static boolean isSetId(Stat stat) {
        return (stat.attributes().getMode() & (Modes.SET_UID | Modes.SET_GID)) != 0;
    }

    /**
     * The set-id bits that a copy may have. Each is dropped if the owner or group differs, since it would grant other
     * rights.
     */
    int bitsFor(Stat copy) {
        boolean sameType = ((copy.attributes().getMode() ^ mode) & Modes.TYPE) == 0;
        int user = copy.attributes().getUid() == uid ? Modes.SET_UID : 0;
        int group = copy.attributes().getGid() == gid ? Modes.SET_GID : 0;
        return sameType ? mode & (user | group) : 0;
    }
}
