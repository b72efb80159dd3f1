package io.varve.hadoop.fs;

import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.AccessControlException;

/** Permission checks in advance, so that an operation of several calls is not refused halfway through. */
final class PermissionChecker {
    private final VarveFs fs;
    private final Caller caller;

    PermissionChecker(VarveFs fs, Caller caller) {
        this.fs = fs;
        this.caller = caller;
    }

    void require(ClusterPath path, Stat stat, FsAction wanted) throws IOException {
        int bits = new FsPermission(FsAction.NONE, FsAction.NONE, wanted).toShort();
        if (!fs.allows(stat.handle(), bits)) {
            throw denied(path, "access=" + wanted);
        }
    }

    void requireNotSticky(ClusterPath path, Stat directory, Stat entry) throws IOException {
        if ((directory.attributes().getMode() & Modes.STICKY) != 0 && !owns(directory) && !owns(entry)) {
            throw denied(path, "the sticky bit is set");
        }
    }

    /**
     * As {@link #require}, but passes if the meta server is too old to answer. That server still refuses the change
     * itself.
     */
    void requireIfSupported(ClusterPath path, Stat stat, FsAction wanted) throws IOException {
        try {
            require(path, stat, wanted);
        } catch (FsException e) {
            if (e.code() != Code.MALFORMED) {
                throw e;
            }
        }
    }

    private boolean owns(Stat stat) {
        return caller.getUid() == 0 || caller.getUid() == stat.attributes().getUid();
    }

    private AccessControlException denied(ClusterPath path, String why) {
        return new AccessControlException(
                "Permission denied: user=%s, %s, inode=\"%s\"".formatted(UserNames.user(caller.getUid()), why, path));
    }
}
