package io.varve.hadoop.fs;

import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import io.varve.protocol.wire.Server;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.hadoop.HadoopIllegalArgumentException;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.LocatedFileStatus;

/**
 * Computes Hadoop's BlockLocations. A file's chunks are not aligned to the block size, so each "block" is a range of
 * that size, attributed to the servers that hold most of it.
 */
final class BlockLocations {
    /** A sparse file can have far more blocks than would fit in memory. */
    private static final long MAX_BLOCKS = 4 << 20;

    private final long blockSize;
    private final long first;
    private final long end;
    private final Map<Long, Map<Server, Long>> bytesByBlock = new HashMap<>();

    private BlockLocations(long blockSize, long first, long end) {
        this.blockSize = blockSize;
        this.first = first;
        this.end = end;
    }

    /** One server holds only a part of a coded chunk, so a task that is to read locally must take no more. */
    static long blockSize(Stat stat, long chunkBytes) {
        int parts = Math.max(1, stat.attributes().getPolicy().getDataParts());
        return parts == 1 ? chunkBytes : chunkBytes / parts / Checksums.BLOCK_BYTES * Checksums.BLOCK_BYTES;
    }

    /** The blocks that the range touches. */
    static BlockLocation[] locate(VarveFs fs, Stat stat, long blockSize, long start, long length) throws FsException {
        if (start < 0 || length < 0) {
            throw new HadoopIllegalArgumentException("The start and the length of a range cannot be negative.");
        }
        if (!stat.isRegular() || start >= stat.size()) {
            return new BlockLocation[0];
        }
        long lastByte = start + Math.min(Math.max(1, length), stat.size() - start) - 1;
        long count = lastByte / blockSize - start / blockSize + 1;
        if (count > MAX_BLOCKS) {
            throw FsException.of(Code.E2BIG, "At most %d blocks can be located at once.", MAX_BLOCKS);
        }
        long first = start - start % blockSize;
        BlockLocations blocks = new BlockLocations(blockSize, first, Math.min(stat.size(), first + count * blockSize));
        try (VarveFile file = fs.open(stat.handle(), Access.READ)) {
            blocks.survey(file);
        }
        return LongStream.range(0, count)
                .mapToObj(index -> blocks.describe(
                        first + index * blockSize, stat.attributes().getReplication()))
                .toArray(BlockLocation[]::new);
    }

    /** A file that the caller may not read is listed all the same, without locations. */
    static LocatedFileStatus located(VarveFs fs, FileStatus status, Stat stat) throws FsException {
        try {
            return new LocatedFileStatus(
                    status, stat.isDirectory() ? null : locate(fs, stat, status.getBlockSize(), 0, stat.size()));
        } catch (FsException e) {
            if (e.code() != Code.EACCES) {
                throw e;
            }
            return new LocatedFileStatus(status, new BlockLocation[] {new BlockLocation(null, null, 0, stat.size())});
        }
    }

    private void survey(VarveFile file) throws FsException {
        for (long at = first; at < end; ) {
            Layout layout = file.locate(at, end - at);
            for (LocatedExtent extent : layout.getExtentsList()) {
                count(layout, extent, at);
            }
            // A layout that makes no progress means that the file has been truncated.
            at = layout.getEnd() > at ? layout.getEnd() : end;
        }
    }

    private void count(Layout layout, LocatedExtent extent, long from) {
        long extentEnd = Math.min(
                end,
                extent.getFileOffset()
                        + extent.getToken().getEnd()
                        - extent.getToken().getStart());
        for (long at = Math.max(from, extent.getFileOffset()); at < extentEnd; ) {
            long block = at - at % blockSize;
            long upTo = Math.min(extentEnd, block + blockSize);
            Map<Server, Long> held = bytesByBlock.computeIfAbsent(block, offset -> new LinkedHashMap<>());
            for (int copy : extent.getCopiesList().subList(0, extent.getSoundCopies())) {
                held.merge(layout.getServers(copy), upTo - at, Long::sum);
            }
            at = upTo;
        }
    }

    private BlockLocation describe(long offset, int replication) {
        List<Server> servers = bytesByBlock.getOrDefault(offset, Map.of()).entrySet().stream()
                .sorted(Map.Entry.<Server, Long>comparingByValue().reversed())
                .limit(replication)
                .map(Map.Entry::getKey)
                .toList();
        return new BlockLocation(
                servers.stream().map(Server::getAddress).toArray(String[]::new),
                servers.stream().map(Server::getHost).toArray(String[]::new),
                servers.stream().map(BlockLocations::topologyPath).toArray(String[]::new),
                offset,
                Math.min(blockSize, end - offset));
    }

    private static String topologyPath(Server server) {
        return (server.getRack().startsWith("/") ? "" : "/") + server.getRack() + "/" + server.getAddress();
    }
}
