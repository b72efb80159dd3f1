package io.varve.hadoop.fs;

import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Rename;
import java.io.IOException;
import org.apache.hadoop.fs.FileAlreadyExistsException;

/** Hadoop's two rename methods. Each is one atomic call, in which the server checks whether the target exists. */
final class Renaming {
    private Renaming() {}

    /** Moves into the target if that is a directory. As in HDFS, most refusals are a bare false. */
    static boolean move(VarveFiles files, ClusterPath from, ClusterPath target) throws FsException {
        if (from.isRoot()) {
            return false;
        }
        ClusterPath to = Lookups.isDirectory(files, target) ? target.child(from.name()) : target;
        if (from.equals(to)) {
            return Lookups.find(files, from) != null;
        }
        try {
            files.rename(from, to, Rename.Mode.NO_REPLACE);
            return true;
        } catch (FsException e) {
            if (e.code() == Code.ENOENT
                    || e.code() == Code.ESTALE
                    || e.code() == Code.EEXIST
                    || e.code() == Code.EINVAL) {
                return false;
            }
            throw e;
        }
    }

    static void rename(VarveFiles files, ClusterPath from, ClusterPath to, boolean overwrite) throws IOException {
        if (from.isRoot() || to.isRoot()) {
            throw new IOException("The root cannot be renamed or replaced.");
        }
        if (files.findLink(from) == null) {
            throw Failures.notFound(from);
        }
        if (from.equals(to)) {
            throw new FileAlreadyExistsException("The source " + from + " and destination " + to + " are the same");
        }
        Lookups.existing(files, to.parent());
        files.rename(from, to, overwrite ? Rename.Mode.REPLACE : Rename.Mode.NO_REPLACE);
    }
}
