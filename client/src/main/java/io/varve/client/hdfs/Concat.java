package io.varve.client.hdfs;

import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.wire.Name;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** HDFS's concat. The server validates the request itself; the checks here only produce the same exceptions as HDFS. */
public final class Concat {
    private Concat() {}

    /** Fails in the caller's own terms unless the path is a regular file. */
    public interface FileLookup {
        Stat file(ClusterPath path) throws IOException;
    }

    public static void run(VarveFiles files, ClusterPath target, List<ClusterPath> sources, FileLookup lookup)
            throws IOException {
        if (sources.isEmpty()) {
            throw new IllegalArgumentException("No sources given");
        }
        Stat targetStat = lookup.file(target);
        Set<Long> seen = new HashSet<>(Set.of(targetStat.inode()));
        List<Name> parts = new ArrayList<>();
        for (ClusterPath source : sources) {
            if (!seen.add(lookup.file(source).inode())) {
                throw new IllegalArgumentException("concat: " + source + " is the target, or is given twice");
            }
            parts.add(Name.newBuilder()
                    .setInode(files.stat(source.parent()).handle())
                    .setName(source.name())
                    .build());
        }
        try (VarveFile whole = files.fs().open(targetStat.handle(), Access.WRITE)) {
            whole.concat(parts);
        }
    }
}
