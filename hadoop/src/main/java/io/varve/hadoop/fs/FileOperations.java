package io.varve.hadoop.fs;

import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.SetAttributes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.zip.CRC32C;
import org.apache.hadoop.HadoopIllegalArgumentException;
import org.apache.hadoop.fs.CompositeCrcFileChecksum;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.MD5MD5CRC32GzipFileChecksum;
import org.apache.hadoop.io.MD5Hash;
import org.apache.hadoop.util.DataChecksum;

/** Checksum, truncate, append and concat, with HDFS's checks and exceptions. */
final class FileOperations {
    private static final int STEP_BYTES = 1 << 20;
    /** HDFS's default. A composite CRC does not depend on it. */
    private static final int BYTES_PER_CRC = 512;

    private FileOperations() {}

    /** HDFS's composite CRC equals the CRC32C of the whole content, whatever the block layout. */
    static FileChecksum checksum(VarveFiles files, ClusterPath path, long length) throws IOException {
        if (length < 0) {
            throw new HadoopIllegalArgumentException("A length cannot be negative.");
        }
        CRC32C crc = new CRC32C();
        try (VarveFile file = files.fs().open(Lookups.file(files, path).handle(), Access.READ)) {
            long end = Math.min(length, file.statAtOpen().size());
            if (end == 0) {
                // HDFS returns this for an empty file, whichever checksum type is configured.
                return new MD5MD5CRC32GzipFileChecksum(0, 0, MD5Hash.digest(new byte[32]));
            }
            file.stopReadAheadAt(end);
            ByteBuffer step = ByteBuffer.allocate((int) Math.min(STEP_BYTES, end));
            for (long at = 0; at < end; at += step.limit()) {
                if (file.read(at, step.clear().limit((int) Math.min(STEP_BYTES, end - at))) == 0) {
                    break;
                }
                crc.update(step.flip());
            }
        }
        return new CompositeCrcFileChecksum((int) crc.getValue(), DataChecksum.Type.CRC32C, BYTES_PER_CRC);
    }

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

    /** The server validates the request itself. The checks here only produce the same exceptions as HDFS. */
    static void concat(VarveFiles files, ClusterPath target, List<ClusterPath> sources) throws IOException {
        if (sources.isEmpty()) {
            throw new HadoopIllegalArgumentException("No sources given");
        }
        Stat targetStat = Lookups.file(files, target);
        Set<Long> seen = new HashSet<>(Set.of(targetStat.inode()));
        List<Name> parts = new ArrayList<>();
        for (ClusterPath source : sources) {
            if (!seen.add(Lookups.file(files, source).inode())) {
                throw new HadoopIllegalArgumentException("concat: " + source + " is the target, or is given twice");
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
