package io.varve.hadoop.fs;

import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.FileNotFoundException;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Path lookups. As in HDFS, a path that goes through a regular file is reported as not found. */
final class Lookups {
    private Lookups() {}

    /** Follows symlinks. */
    static @Nullable Stat find(VarveFiles files, ClusterPath path) throws FsException {
        try {
            return files.stat(path);
        } catch (FsException e) {
            if (Failures.isAbsence(e) || e.code() == Code.ELOOP) {
                return null;
            }
            throw e;
        }
    }

    static Stat existing(VarveFiles files, ClusterPath path) throws IOException {
        Stat stat = find(files, path);
        if (stat == null) {
            throw Failures.notFound(path);
        }
        return stat;
    }

    static Stat file(VarveFiles files, ClusterPath path) throws IOException {
        Stat stat = existing(files, path);
        if (!stat.isRegular()) {
            throw new FileNotFoundException("Path is not a file: " + path);
        }
        return stat;
    }

    static boolean isDirectory(VarveFiles files, ClusterPath path) throws FsException {
        Stat stat = find(files, path);
        return stat != null && stat.isDirectory();
    }
}
