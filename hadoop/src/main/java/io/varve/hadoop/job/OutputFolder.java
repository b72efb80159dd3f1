package io.varve.hadoop.job;

import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.compute.task.HopelessTask;
import io.varve.compute.wire.HadoopJob;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobContextImpl;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.jspecify.annotations.Nullable;

/**
 * Makes sure that a job's output folder, and that of its pending files, are still those that its set-up left. Hadoop's
 * committers would make them anew, and publish what came later, or another job's files, as the whole.
 */
public final class OutputFolder {
    private static final long ABSENT = 0;
    /** All that can be said of a folder on another file system. */
    private static final long PRESENT = -1;

    private final VarveFiles cluster;
    private final JobConf conf;
    private final @Nullable Path output;
    private final @Nullable Path pending;

    public OutputFolder(VarveFiles cluster, JobConf conf) {
        this.cluster = cluster;
        this.conf = conf;
        JobContextImpl job = new JobContextImpl(conf, new JobID());
        output = FileOutputFormat.getOutputPath(job);
        pending = output == null ? null : FileOutputCommitter.getJobAttemptPath(job, output);
    }

    public boolean exists() throws IOException {
        return identify(output) != ABSENT;
    }

    public void describeIn(HadoopJob.Builder job) throws IOException {
        job.setOutputInode(identify(output)).setPendingInode(identify(pending));
    }

    public boolean isAsSetUp(HadoopJob job) throws IOException {
        return job.getOutputInode() == ABSENT || job.getOutputInode() == identify(output);
    }

    /** Once the job's commit has begun, the folder of pending files may rightly be gone. */
    public void requireAsSetUp(HadoopJob job, boolean withPending) throws IOException {
        if (!isAsSetUp(job)
                || (withPending && job.getPendingInode() != ABSENT && job.getPendingInode() != identify(pending))) {
            String elsewhere = job.getOutputInode() == PRESENT ? ", or is not the same on this host" : "";
            throw new HopelessTask(
                    "The output " + output + " was removed or replaced while the job ran" + elsewhere + ".");
        }
    }

    /** A folder's number in this cluster. */
    private long identify(@Nullable Path folder) throws IOException {
        if (folder == null) {
            return ABSENT;
        }
        FileSystem fs = folder.getFileSystem(conf);
        if (!fs.getUri().toString().matches("varve://(/|default)")) {
            return fs.exists(folder) ? PRESENT : ABSENT;
        }
        try {
            return cluster.stat(ClusterPath.of(fs.makeQualified(folder).toUri().getPath()))
                    .inode();
        } catch (FsException e) {
            if (e.code() != Code.ENOENT && e.code() != Code.ENOTDIR && e.code() != Code.ESTALE) {
                throw e;
            }
            return ABSENT;
        }
    }
}
