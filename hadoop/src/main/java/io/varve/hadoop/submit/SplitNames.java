package io.varve.hadoop.submit;

import com.google.common.base.Ascii;
import com.google.common.base.CharMatcher;
import com.google.protobuf.ByteString;
import io.varve.compute.jvm.StagingFolder;
import io.varve.compute.wire.Split;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.serializer.Deserializer;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobSubmissionFiles;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.split.JobSplit.TaskSplitMetaInfo;
import org.apache.hadoop.mapreduce.split.SplitMetaInfoReader;

/** Tells the scheduler where each of a job's InputSplits is, and what to call it when its map fails. */
final class SplitNames {
    private static final int NAME_CHARACTERS = 200;

    private SplitNames() {}

    static List<Split> describe(JobConf conf, JobID job, Path folder, Map<String, String> racksOfHosts)
            throws IOException {
        FileSystem fs = folder.getFileSystem(conf);
        SerializationFactory serializations = new SerializationFactory(conf);
        List<Split> splits = new ArrayList<>();
        TextInputs texts = new TextInputs(conf);
        try (FSDataInputStream in = fs.open(JobSubmissionFiles.getJobSplitFile(folder))) {
            for (TaskSplitMetaInfo info : SplitMetaInfoReader.readSplitMetaInfo(job, fs, conf, folder)) {
                in.seek(info.getStartOffset());
                Object split = read(serializations.getDeserializer(conf.getClassByName(Text.readString(in))), in);
                texts.add(split);
                Split.Builder described = name(split).setLength(Math.max(0, info.getInputDataLength()));
                for (String host : info.getLocations()) {
                    Split.Builder located = described.clone().addHosts(host);
                    String rack = racksOfHosts.get(host);
                    if (rack != null && !located.getRacksList().contains(rack)) {
                        located.addRacks(rack);
                    }
                    // Leave room for the length prefix. A host that does not fit is dropped.
                    if (located.build().getSerializedSize() + Integer.BYTES <= StagingFolder.MAX_SPLIT_BYTES) {
                        described = located;
                    }
                }
                splits.add(described.build());
            }
        } catch (ClassNotFoundException e) {
            throw new IOException(e);
        }
        texts.check();
        return splits;
    }

    private static <T> Object read(Deserializer<T> deserializer, FSDataInputStream in) throws IOException {
        deserializer.open(in);
        return Objects.requireNonNull(deserializer.deserialize(null));
    }

    private static Split.Builder name(Object split) {
        if (split instanceof FileSplit file) {
            return named(shown(file.getPath())).setOffset(file.getStart());
        }
        if (split instanceof org.apache.hadoop.mapred.FileSplit file) {
            return named(shown(file.getPath())).setOffset(file.getStart());
        }
        // Pig's splits describe themselves in many lines.
        return named(CharMatcher.whitespace().trimAndCollapseFrom(String.valueOf(split), ' '));
    }

    /** A path in the cluster goes without its scheme. */
    static String shown(Path file) {
        return String.valueOf(file).replaceFirst("^varve:/(?!/)", "/");
    }

    private static Split.Builder named(String name) {
        return Split.newBuilder().setPath(ByteString.copyFromUtf8(Ascii.truncate(name, NAME_CHARACTERS, "...")));
    }
}
