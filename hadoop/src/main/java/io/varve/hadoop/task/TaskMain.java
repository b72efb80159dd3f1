package io.varve.hadoop.task;

import com.google.common.base.Ascii;
import com.google.common.base.Throwables;
import io.varve.client.api.ClientOptions;
import io.varve.client.api.VarveFiles;
import io.varve.compute.job.JobLimits;
import io.varve.compute.job.NonRetryableException;
import io.varve.compute.wire.TaskDone;
import io.varve.compute.wire.TaskEvent;
import io.varve.compute.wire.TaskFailure;
import io.varve.compute.wire.TaskOrder;
import io.varve.hadoop.fs.ClusterAccess;
import io.varve.hadoop.job.JobJvm;
import io.varve.protocol.config.Config;
import java.io.IOException;
import java.util.Properties;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.hadoop.util.ShutdownHookManager;

/**
 * A task JVM's main class. It runs tasks of one job as the daemon sends them, until one fails or leaves threads or
 * memory behind.
 */
public final class TaskMain {
    /** A limit on reuse, since Hadoop's static caches keep each task's classes loaded. */
    private static final int MAX_TASKS = 50;

    private static final int HEAP_DIVISOR = 8;
    /** Threads that Varve, Hadoop and the JDK start on first use, and that do not prevent reuse. */
    private static final Pattern LASTING_THREADS = Pattern.compile(
            "varve-.*|globalEventExecutor.*|org\\.apache\\.hadoop\\..*|process reaper.*|ForkJoinPool\\.commonPool.*"
                    + "|CompletableFutureDelayScheduler");

    private TaskMain() {}

    /** The argument is the daemon's section of the configuration, which says what host this is. */
    public static void main(String[] arguments) {
        Thread.setDefaultUncaughtExceptionHandler(TaskMain::threadDied);
        try {
            serve(arguments[0]);
        } catch (Throwable e) {
            fail(e);
        }
        System.exit(0);
    }

    /** As on YARN, an uncaught Error in any thread fails the task, while an uncaught Exception is only printed. */
    private static void threadDied(Thread thread, Throwable thrown) {
        if (thrown instanceof Exception || ShutdownHookManager.get().isShutdownInProgress()) {
            System.err.print("Exception in thread \"" + thread.getName() + "\" ");
            thrown.printStackTrace();
        } else {
            fail(thrown);
        }
    }

    /** Reports the failure and halts the JVM, even if reporting fails too, as it can when the heap is full. */
    private static void fail(Throwable thrown) {
        try {
            Throwable cause = Throwables.getRootCause(thrown);
            if (cause instanceof NonRetryableException) {
                fail(String.valueOf(cause.getMessage()), "", true);
            }
            thrown.printStackTrace();
            String hint = cause instanceof OutOfMemoryError
                    ? "; see mapreduce.map.memory.mb and mapreduce.reduce.memory.mb."
                    : "";
            fail(cause + hint, Throwables.getStackTraceAsString(thrown), false);
        } catch (IOException e) {
            System.err.println("Could not report the failure: " + e);
        } finally {
            Runtime.getRuntime().halt(1);
        }
    }

    static void fail(String sentence, String trace, boolean hopeless) throws IOException {
        System.out.flush();
        DaemonPipe.send(TaskEvent.newBuilder()
                .setFailure(TaskFailure.newBuilder()
                        .setSentence(sentence.lines().findFirst().orElse(""))
                        .setTrace(Ascii.truncate(trace, JobLimits.TRACE_CHARACTERS, ""))
                        .setHopeless(hopeless)));
        System.exit(1);
    }

    private static void serve(String section) throws Exception {
        TaskOrder order = DaemonPipe.nextOrder();
        if (order == null) {
            return;
        }
        Config config = Config.find(null).section(section);
        VarveFiles cluster = ClusterAccess.connect(
                        config,
                        new ClientOptions(ClientOptions.DEFAULT.connectLimit(), false, CommitMarkers::haltIfLockIsLost))
                .files();
        JobJvm.addDefaults();
        JobJvm.logIn(JobJvm.localUser(null));
        StagedJob job = new StagedJob(cluster, order.getJob());
        for (int tasks = 1; order != null; tasks++) {
            Set<Thread> threads = Thread.getAllStackTraces().keySet();
            Properties properties = (Properties) System.getProperties().clone();
            boolean reusable = job.run(order) && tasks < MAX_TASKS && leftNoThread(threads) && leftLittleHeap();
            System.setProperties(properties);
            System.out.flush();
            DaemonPipe.send(TaskEvent.newBuilder().setDone(TaskDone.newBuilder().setReusable(reusable)));
            order = reusable ? DaemonPipe.nextOrder() : null;
        }
    }

    private static boolean leftNoThread(Set<Thread> before) {
        return !Thread.interrupted()
                && Thread.getAllStackTraces().keySet().stream()
                        .allMatch(thread -> before.contains(thread)
                                || LASTING_THREADS.matcher(thread.getName()).matches());
    }

    /** Data that a task left in a static field would take heap from the next task. */
    private static boolean leftLittleHeap() {
        Runtime runtime = Runtime.getRuntime();
        long little = runtime.maxMemory() / HEAP_DIVISOR;
        if (runtime.totalMemory() - runtime.freeMemory() > little) {
            System.gc();
        }
        return runtime.totalMemory() - runtime.freeMemory() <= little;
    }
}
