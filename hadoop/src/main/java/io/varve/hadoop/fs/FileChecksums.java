package io.varve.hadoop.fs;

import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.hdfs.BlockChecksum;
import io.varve.client.hdfs.Checksums;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.HadoopIllegalArgumentException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CompositeCrcFileChecksum;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.MD5MD5CRC32CastagnoliFileChecksum;
import org.apache.hadoop.fs.MD5MD5CRC32GzipFileChecksum;
import org.apache.hadoop.fs.Options.ChecksumCombineMode;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.MD5Hash;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.util.DataChecksum;

/** Files' checksums as Hadoop's types, and the choice between HDFS's two kinds. */
final class FileChecksums {
    private static final String MODE = "dfs.checksum.combine.mode";

    private FileChecksums() {}

    static FileChecksum of(VarveFiles files, ClusterPath path, long length, long blockSize, Configuration conf)
            throws IOException {
        if (length < 0) {
            throw new HadoopIllegalArgumentException("A length cannot be negative.");
        }
        boolean byBlocks = isChosen(conf) && conf.getTrimmed(MODE).equals(ChecksumCombineMode.MD5MD5CRC.name());
        try (VarveFile file = files.fs().open(Lookups.file(files, path).handle(), Access.READ)) {
            // HDFS has one sum for an empty file, whichever kind is configured.
            if (!byBlocks && length > 0 && file.statAtOpen().size() > 0) {
                return new CompositeCrcFileChecksum(
                        Checksums.composite(file, length), DataChecksum.Type.CRC32C, BlockChecksum.BYTES_PER_CRC);
            }
            BlockChecksum.Result sum = Checksums.byBlocks(file, length, blockSize, offset -> {});
            MD5Hash md5 = new MD5Hash(sum.md5().asBytes());
            return sum.isOfEmptyFile()
                    ? new MD5MD5CRC32GzipFileChecksum(0, 0, md5)
                    : new MD5MD5CRC32CastagnoliFileChecksum(sum.bytesPerCrc(), sum.crcsPerBlock(), md5);
        }
    }

    /**
     * Unless the user has chosen, has a copy between Varve and another file system use a kind that both ends give.
     * WebHDFS has only the sum by blocks. HDFS has the composite one too, which does not depend on block sizes.
     *
     * @param job the configuration of the job that will copy
     */
    static void agreeOnKind(Configuration job, List<Path> ends) throws IOException {
        Set<FileSystem> varve = new HashSet<>();
        Set<String> others = new HashSet<>();
        for (Path end : ends) {
            FileSystem fs = end.getFileSystem(job);
            if (VarveFileSystem.behind(fs) != null) {
                varve.add(fs);
            } else {
                others.add(fs.getUri().getScheme());
            }
        }
        if (varve.isEmpty() || isChosen(job)) {
            return;
        }
        boolean web = others.contains("webhdfs") || others.contains("swebhdfs");
        if (!job.get(MRConfig.FRAMEWORK_NAME, MRConfig.LOCAL_FRAMEWORK_NAME).equals(MRConfig.LOCAL_FRAMEWORK_NAME)) {
            job.setEnum(MODE, web ? ChecksumCombineMode.MD5MD5CRC : ChecksumCombineMode.COMPOSITE_CRC);
        } else if (web || others.contains("hdfs")) {
            // Local tasks use this JVM's file systems, and HDFS's has taken its default already.
            varve.forEach(fs -> fs.getConf().setEnum(MODE, ChecksumCombineMode.MD5MD5CRC));
        }
    }

    /** HDFS's own default, which is on the class path of any Hadoop distribution, is not a choice. */
    private static boolean isChosen(Configuration conf) {
        String[] sources = conf.getPropertySources(MODE);
        return conf.get(MODE) != null
                && (sources == null || !Arrays.asList(sources).contains("hdfs-default.xml"));
    }
}
