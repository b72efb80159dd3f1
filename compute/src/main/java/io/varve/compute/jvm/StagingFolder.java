package io.varve.compute.jvm;

import com.google.common.collect.Iterables;
import com.google.common.io.ByteStreams;
import io.varve.client.api.FileStreams;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.compute.job.JobFolder;
import io.varve.compute.job.JobLimits;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.Split;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The file in a Hadoop job's staging folder that describes its splits to the scheduler. It is accessed only as the
 * job's owner.
 */
public final class StagingFolder {
    public static final int MAX_SPLIT_BYTES = 1024;

    private static final int MAX_HOSTS = 10;

    private final VarveFiles files;
    private final ClusterPath splits;

    public StagingFolder(VarveClient client, JobSpec job) {
        files = JobFolder.filesOf(client, job);
        splits = ClusterPath.of(job.getHadoop().getFolder()).child("varve.splits");
    }

    /** These give only each map's preferred hosts and display name. A task looks up its real InputSplit by index. */
    public void saveSplits(List<Split> described) throws IOException {
        JobLimits.checkSplits(described.size());
        try (OutputStream out = FileStreams.writing(files.create(splits, 0600), 0)) {
            for (Split split : described) {
                split.writeDelimitedTo(out);
            }
        }
    }

    public List<Split> splits() throws IOException {
        try (InputStream in = new BufferedInputStream(files.newInputStream(splits))) {
            List<Split> found = new ArrayList<>();
            for (Split split = next(in); split != null; split = next(in)) {
                found.add(essentials(split));
                JobLimits.checkSplits(found.size());
            }
            return found;
        }
    }

    private static @Nullable Split next(InputStream in) throws IOException {
        return Split.parseDelimitedFrom(ByteStreams.limit(in, MAX_SPLIT_BYTES));
    }

    /** Keeps only bounded, known fields, since the user wrote the file and the scheduler holds it in memory. */
    private static Split essentials(Split split) {
        return Split.newBuilder()
                .setPath(split.getPath())
                .setOffset(split.getOffset())
                .setLength(split.getLength())
                .addAllHosts(Iterables.limit(split.getHostsList(), MAX_HOSTS))
                .addAllRacks(Iterables.limit(split.getRacksList(), MAX_HOSTS))
                .build();
    }
}
