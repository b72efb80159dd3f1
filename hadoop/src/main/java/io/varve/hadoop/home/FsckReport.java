package io.varve.hadoop.home;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import com.google.common.math.LongMath;
import io.varve.client.api.VarveFs;
import io.varve.client.check.Finding;
import io.varve.client.check.TreeCheck;
import io.varve.client.model.NameText;
import io.varve.client.model.Stat;
import io.varve.hadoop.fs.VarveFileSystem;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.math.RoundingMode;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.Path;

/**
 * Prints a check's findings as HDFS's fsck does. A block is a range of a file of the block size, and is as healthy as its
 * weakest byte. One that cannot be read counts as missing and as corrupt, since a script may look for either.
 */
final class FsckReport implements TreeCheck.Listener {
    private static final Path ROOT = new Path("/");

    private final VarveFileSystem fs;
    private final VarveFs varve;
    private final Set<String> options;
    private final long blockSize;
    private long directories;
    private long symlinks;
    private long files;
    private long bytes;
    private long blocks;
    private long underReplicated;
    private long missing;
    private long corruptFiles;
    private long denied;

    FsckReport(VarveFileSystem fs, VarveFs varve, Set<String> options) {
        this.fs = fs;
        this.varve = varve;
        this.options = options;
        blockSize = fs.getDefaultBlockSize(ROOT);
    }

    long corruptFiles() {
        return corruptFiles;
    }

    long denied() {
        return denied;
    }

    @Override
    public void report(TreeCheck.Entry entry) throws IOException {
        Stat stat = entry.stat();
        if (stat == null || entry.finding().kind() == Finding.Kind.DENIED) {
            denied++;
            System.out.println(shown(entry) + ": Permission denied");
        } else if (stat.isRegular()) {
            if (entry.finding().kind() != Finding.Kind.VANISHED) {
                reportFile(entry, stat);
            }
        } else if (stat.isDirectory() || stat.isSymlink()) {
            directories += stat.isDirectory() ? 1 : 0;
            symlinks += stat.isSymlink() ? 1 : 0;
            if (options.contains("-files")) {
                System.out.println(shown(entry) + (stat.isDirectory() ? " <dir>" : " <symlink>"));
            }
        }
    }

    String summary(ClusterStatus status) {
        List<ChunkServerStatus> live = status.getChunkServersList().stream()
                .filter(ChunkServerStatus::getUp)
                .toList();
        return "\nStatus: " + (corruptFiles == 0 ? "HEALTHY" : "CORRUPT")
                + "\n Number of data-nodes:\t" + live.size()
                + "\n Number of racks:\t\t"
                + live.stream()
                        .map(server -> server.getServer().getRack())
                        .distinct()
                        .count()
                + "\n Total dirs:\t\t\t" + directories
                + "\n Total symlinks:\t\t" + symlinks
                + "\n\nReplicated Blocks:"
                + "\n Total size:\t" + bytes + " B"
                + "\n Total files:\t" + files
                + "\n Total blocks (validated):\t" + blocks
                + (blocks == 0 ? "" : " (avg. block size " + bytes / blocks + " B)")
                + (corruptFiles == 0 ? "" : "\n  CORRUPT FILES:\t" + corruptFiles + "\n  MISSING BLOCKS:\t" + missing)
                + "\n Minimally replicated blocks:\t" + share(blocks - missing)
                + "\n Under-replicated blocks:\t" + share(underReplicated)
                + "\n Default replication factor:\t" + fs.getDefaultReplication(ROOT)
                + "\n Missing blocks:\t\t" + missing
                + "\n Corrupt blocks:\t\t" + missing
                + "\n\n";
    }

    private void reportFile(TreeCheck.Entry file, Stat stat) throws IOException {
        RangeSet<Long> lost = blocksOf(file.lost());
        RangeSet<Long> weak = blocksOf(file.atRisk());
        weak.removeAll(lost);
        long count = LongMath.divide(stat.size(), blockSize, RoundingMode.CEILING);
        files++;
        bytes = LongMath.saturatedAdd(bytes, stat.size());
        blocks = LongMath.saturatedAdd(blocks, count);
        underReplicated += size(weak);
        missing += size(lost);
        corruptFiles += lost.isEmpty() ? 0 : 1;
        if (options.contains("-list-corruptfileblocks")) {
            if (!lost.isEmpty()) {
                System.out.println(blockName(stat, lost.span().lowerEndpoint()) + "\t" + shown(file));
            }
            return;
        }
        Finding finding = file.finding();
        String verdict = !lost.isEmpty()
                ? "MISSING %d blocks of total size %d B".formatted(size(lost), size(file.lost()))
                : weak.isEmpty()
                        ? " OK"
                        : " Under replicated %s. Target Replicas is %d but found %d live replica(s)."
                                .formatted(
                                        blockName(stat, weak.span().lowerEndpoint()), finding.wanted(), finding.good());
        boolean open = options.contains("-openforwrite") && isBeingWritten(stat);
        if (open || options.contains("-files")) {
            System.out.println("%s %d bytes, replicated: replication=%d, %d block(s)%s: %s"
                    .formatted(
                            shown(file),
                            stat.size(),
                            stat.attributes().getReplication(),
                            count,
                            open ? ", OPENFORWRITE" : "",
                            verdict));
            if (options.contains("-blocks")) {
                printBlocks(file, stat, lost);
            }
        } else if (finding.kind() != Finding.Kind.WHOLE) {
            System.out.println(shown(file) + ": " + verdict);
        }
    }

    private void printBlocks(TreeCheck.Entry file, Stat stat, RangeSet<Long> lost) throws IOException {
        BlockLocation[] located;
        try {
            located = fs.getFileBlockLocations(
                    new Path(null, null, NameText.of(file.path().toBytes())), 0, stat.size());
        } catch (FileNotFoundException deleted) {
            return;
        }
        for (int index = 0; index < located.length; index++) {
            BlockLocation block = located[index];
            String where = options.contains("-racks")
                    ? "  " + Arrays.toString(block.getTopologyPaths())
                    : options.contains("-locations") ? "  " + Arrays.toString(block.getNames()) : "";
            String copies = lost.contains(block.getOffset() / blockSize)
                    ? "MISSING!"
                    : "Live_repl=" + block.getNames().length + where;
            System.out.println(index + ". " + blockName(stat, index) + " len=" + block.getLength() + " " + copies);
        }
        System.out.println();
    }

    private boolean isBeingWritten(Stat stat) throws FsException {
        try {
            return varve.isBeingWritten(stat.handle());
        } catch (FsException e) {
            if (e.code() == Code.ENOENT || e.code() == Code.ESTALE) {
                return false;
            }
            throw e;
        }
    }

    /** The numbers of the blocks that these bytes touch. */
    private RangeSet<Long> blocksOf(RangeSet<Long> ranges) {
        RangeSet<Long> numbers = TreeRangeSet.create();
        ranges.asRanges()
                .forEach(range -> numbers.add(Range.closedOpen(
                        range.lowerEndpoint() / blockSize, (range.upperEndpoint() - 1) / blockSize + 1)));
        return numbers;
    }

    private static long size(RangeSet<Long> ranges) {
        return ranges.asRanges().stream()
                .mapToLong(range -> range.upperEndpoint() - range.lowerEndpoint())
                .sum();
    }

    private String share(long count) {
        return count + (blocks == 0 ? "" : " (" + 100f * count / blocks + " %)");
    }

    private static String blockName(Stat file, long index) {
        return "blk_" + Long.toUnsignedString(file.inode()) + "_" + index;
    }

    /** A name must not be able to forge a line of the report. */
    private static String shown(TreeCheck.Entry entry) {
        return ErrorLine.printable(NameText.of(entry.path().toBytes()));
    }
}
