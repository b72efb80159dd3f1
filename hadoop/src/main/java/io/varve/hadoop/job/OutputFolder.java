package io.varve.hadoop.job;

import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.compute.job.NonRetryableException;
import io.varve.compute.wire.HadoopJob;
import io.varve.hadoop.fs.VarveFileSystem;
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
 * Checks that a job's output folder and its pending folder are still the ones from its set-up. If they were removed or
 * replaced, Hadoop's committers would recreate them, and publish a partial result or another job's files as a success.
 */
public final class OutputFolder {
    private static final long ABSENT = 0;
    /** For a folder on another file system, which has no inode number to compare. */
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

    /** {@code withPending} is false once the job's commit has begun, since that removes the pending folder. */
    public void requireAsSetUp(HadoopJob job, boolean withPending) throws IOException {
        if (!isAsSetUp(job)
                || (withPending && job.getPendingInode() != ABSENT && job.getPendingInode() != identify(pending))) {
            String elsewhere = job.getOutputInode() == PRESENT ? ", or is not the same on this host" : "";
            throw new NonRetryableException(
                    "The output " + output + " was removed or replaced while the job ran" + elsewhere + ".");
        }
    }

    /** The folder's inode number, or {@link #ABSENT} or {@link #PRESENT}. */
    private long identify(@Nullable Path folder) throws IOException {
        if (folder == null) {
            return ABSENT;
        }
        FileSystem fs = folder.getFileSystem(conf);
        if (!VarveFileSystem.isConfiguredCluster(fs)) {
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
