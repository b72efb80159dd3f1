package io.varve.hadoop.task;

import static org.apache.hadoop.fs.CommonConfigurationKeys.IO_COMPRESSION_CODECS_KEY;

import com.google.common.base.Throwables;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.compute.job.NonRetryableException;
import io.varve.compute.wire.HadoopJob;
import io.varve.compute.wire.TaskOrder;
import io.varve.compute.wire.TaskProgress;
import io.varve.hadoop.fs.HdfsAuthorities;
import io.varve.hadoop.job.Committer;
import io.varve.hadoop.job.OutputFolder;
import io.varve.hadoop.job.StagedFiles;
import io.varve.hadoop.s3.S3Secrets;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLClassLoader;
import java.sql.SQLException;
import java.util.Collection;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.ReduceTask;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskID;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.counters.Limits;
import org.apache.hadoop.mapreduce.split.JobSplit.TaskSplitMetaInfo;
import org.apache.hadoop.mapreduce.split.SplitMetaInfoReader;
import org.apache.hadoop.security.UserGroupInformation;
import org.jspecify.annotations.Nullable;

/** The job whose tasks this JVM runs, with Hadoop's own MapTask and ReduceTask. */
final class StagedJob {
    private static final long REPORT_MILLIS = 1000;
    /** Progress reaches the daemon up to two report intervals late, so the interval must be well below the timeout. */
    private static final int REPORTS_PER_TIMEOUT = 8;

    private final JobConf staged = new JobConf(false);
    private final Path jobFile;
    private final JobID id;
    private final HadoopJob job;
    private final VarveFiles cluster;
    private final CommitMarkers markers;
    private final TaskFiles files;
    private TaskSplitMetaInfo @Nullable [] splits;

    StagedJob(VarveFiles cluster, HadoopJob job) throws IOException {
        this.cluster = cluster;
        this.job = job;
        ClusterPath folder = ClusterPath.of(job.getFolder());
        ClusterPath file = ClusterPath.of(job.getJobFile());
        jobFile = new Path("varve", null, file.toString());
        id = JobID.forName(file.parent().name().toStringUtf8());
        markers = new CommitMarkers(cluster, folder);
        try (InputStream in = cluster.newInputStream(file)) {
            staged.addResource(in, file.toString());
            // This path was on the driver's machine, and may not exist here.
            staged.unset("fs.varve.conf");
        }
        if (cluster.findLink(folder.child(StagedFiles.CREDENTIALS)) != null) {
            try (DataInputStream in =
                    new DataInputStream(cluster.newInputStream(folder.child(StagedFiles.CREDENTIALS)))) {
                staged.getCredentials().readTokenStorageStream(in);
            }
            UserGroupInformation.getCurrentUser().addCredentials(staged.getCredentials());
            S3Secrets.install(staged.getCredentials());
        }
        HdfsAuthorities.adoptFrom(staged);
        dropReplacedCodec();
        Limits.init(staged);
        Plugins.install(staged);
        long timeout = staged.getLong(MRJobConfig.TASK_TIMEOUT, 0);
        staged.setLong(
                MRJobConfig.TASK_PROGRESS_REPORT_INTERVAL,
                timeout > 0 ? Math.min(REPORT_MILLIS, timeout / REPORTS_PER_TIMEOUT + 1) : REPORT_MILLIS);
        files = new TaskFiles(staged, job.getEnding() == HadoopJob.Ending.NONE);
        if (!staged.getBoolean(MRJobConfig.MAPREDUCE_JOB_USER_CLASSPATH_FIRST, true)) {
            files.classPath().putLibrariesFirst();
        }
    }

    /** Returns whether the JVM can take another task. */
    boolean run(TaskOrder order) throws Exception {
        if (order.getJob().getEnding() != HadoopJob.Ending.NONE) {
            end(order.getJob());
            return false;
        }
        if (markers.has(CommitMarkers.ENDING)) {
            throw new NonRetryableException("The job was being committed or aborted when its scheduler was lost.");
        }
        TaskID task = new TaskID(id, order.getReduce() ? TaskType.REDUCE : TaskType.MAP, order.getIndex());
        TaskAttemptID attempt = new TaskAttemptID(task, markers.nextAttempt(task.toString()));
        // A class loader of its own lets a task reuse the JVM, yet start with fresh static fields as it would on YARN.
        // A few programs cannot find their classes that way, so a retry, or a task that gets only one attempt, uses the
        // system class loader.
        boolean plain = attempt.getId() > 0
                || staged.getNumTasksToExecutePerJvm() == 1
                || Math.min(staged.getMaxMapAttempts(), staged.getMaxReduceAttempts()) <= 1
                || markers.has(CommitMarkers.PLAIN_CLASS_PATH);
        if (plain) {
            run(attempt, files.classPath().joinSystemLoader());
            return false;
        }
        URLClassLoader loader = files.classPath().newLoader();
        // Hadoop looks for file systems only once, and must not keep classes of a loader that ends with the task.
        FileSystem.getFileSystemClass("varve", staged);
        try {
            boolean reusable = run(attempt, loader) && files.restore();
            loader.close();
            return reusable;
        } catch (Exception | LinkageError e) {
            if (Throwables.getCausalChain(e).stream().anyMatch(StagedJob::mayBeForWantOfAClass)) {
                markers.add(CommitMarkers.PLAIN_CLASS_PATH);
            }
            throw e;
        }
    }

    /** Returns false if another attempt committed first, in which case this one's threads may still be running. */
    private boolean run(TaskAttemptID attempt, ClassLoader loader) throws Exception {
        JobConf conf = confWith(loader);
        int index = attempt.getTaskID().getId();
        Task task = attempt.getTaskType() == TaskType.REDUCE
                ? new ReduceTask(jobFile.toString(), attempt, index, conf.getNumMapTasks(), 1)
                : new MapTask(jobFile.toString(), attempt, index, splits()[index].getSplitIndex(), 1);
        if (task.isMapTask()) {
            ErrorRelay.installIfNeeded(conf);
        }
        task.localizeConfiguration(conf);
        task.setConf(conf);
        FileSystem.clearStatistics();
        DaemonPipe.progress(TaskProgress.newBuilder());
        OutputFolder output = new OutputFolder(cluster, conf);
        output.requireAsSetUp(job, true);
        try {
            task.run(
                    conf,
                    Umbilical.of(markers, attempt.getTaskID().toString(), () -> output.requireAsSetUp(job, true)));
            // Closes the files that the task left open, as the JVM's exit would.
            FileSystem.closeAll();
            return true;
        } catch (Umbilical.AlreadyCommitted e) {
            new Committer(conf, attempt, () -> {}).abortTask();
            return false;
        } catch (Throwable e) {
            try {
                new Committer(conf, attempt, () -> {}).abortTask();
            } catch (Throwable also) {
                e.addSuppressed(also);
            }
            throw e;
        }
    }

    private void end(HadoopJob ending) throws IOException {
        JobConf conf = confWith(files.classPath().joinSystemLoader());
        conf.set(MRJobConfig.ID, id.toString());
        markers.nextAttempt(id.toString());
        try (VarveFile lock = markers.lock(id.toString())) {
            new JobCommit(
                            markers,
                            ending,
                            new OutputFolder(cluster, conf),
                            conf,
                            new TaskAttemptID(new TaskID(id, TaskType.MAP, 0), 0))
                    .run();
        }
    }

    /** Every job from a client of release 0.1.0 names that release's zstd codec. Hadoop finds the present one itself. */
    private void dropReplacedCodec() {
        Collection<String> codecs = staged.getTrimmedStringCollection(IO_COMPRESSION_CODECS_KEY);
        if (codecs.remove("io.varve.hadoop.shell.ZstdReader")) {
            staged.set(IO_COMPRESSION_CODECS_KEY, String.join(",", codecs));
        }
    }

    private JobConf confWith(ClassLoader loader) throws IOException {
        Thread.currentThread().setContextClassLoader(loader);
        JobConf conf = new JobConf(staged);
        conf.setClassLoader(loader);
        FileSystem.get(conf).setWorkingDirectory(conf.getWorkingDirectory());
        return conf;
    }

    private TaskSplitMetaInfo[] splits() throws IOException {
        if (splits == null) {
            splits = SplitMetaInfoReader.readSplitMetaInfo(
                    id, jobFile.getFileSystem(staged), staged, jobFile.getParent());
        }
        return splits;
    }

    /** SQLException counts because DriverManager hides a JDBC driver from callers in another class loader. */
    private static boolean mayBeForWantOfAClass(Throwable failure) {
        return failure instanceof ClassNotFoundException
                || failure instanceof LinkageError
                || failure instanceof SQLException;
    }
}
