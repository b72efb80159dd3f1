package io.varve.hadoop.fs;

import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.SetAttributes;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.hadoop.HadoopIllegalArgumentException;

/** Truncate and append, with HDFS's checks and exceptions. */
final class FileOperations {
    private FileOperations() {}

    static void truncate(VarveFiles files, ClusterPath path, long length) throws IOException {
        if (length < 0) {
            throw new HadoopIllegalArgumentException("Cannot truncate to a negative file size: " + length + ".");
        }
        Stat stat = Lookups.file(files, path);
        if (length > stat.size()) {
            throw new HadoopIllegalArgumentException(
                    "Cannot truncate to a larger file size. Current size: %d, truncate size: %d."
                            .formatted(stat.size(), length));
        }
        files.fs()
                .setAttributes(SetAttributes.newBuilder()
                        .setInode(stat.handle())
                        .setSize(length)
                        .build());
    }

    /** An empty append takes the write lease now, so that isFileClosed is false before the first write, as in HDFS. */
    static VarveFile openToAppend(VarveFiles files, ClusterPath path) throws IOException {
        VarveFile file = files.fs().open(Lookups.file(files, path).handle(), Access.WRITE);
        try {
            file.append(ByteBuffer.allocate(0));
            return file;
        } catch (FsException e) {
            try (file) {
                throw e;
            }
        }
    }
}
