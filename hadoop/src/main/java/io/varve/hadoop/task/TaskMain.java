package io.varve.hadoop.task;

import com.google.common.base.Throwables;
import io.varve.client.api.ClientOptions;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.UserNames;
import io.varve.compute.task.HopelessTask;
import io.varve.compute.wire.TaskDone;
import io.varve.compute.wire.TaskEvent;
import io.varve.compute.wire.TaskFailure;
import io.varve.compute.wire.TaskOrder;
import io.varve.hadoop.fs.ClusterAccess;
import io.varve.hadoop.job.JobJvm;
import io.varve.protocol.config.Config;
import io.varve.protocol.identity.LocalUsers;
import java.io.IOException;
import java.util.Properties;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.hadoop.util.ShutdownHookManager;

/** A task JVM: it runs the tasks of one job that its daemon orders, until one fails or leaves something behind. */
public final class TaskMain {
    /** Hadoop's caches keep each task's classes. */
    private static final int MAX_TASKS = 50;

    private static final int HEAP_DIVISOR = 8;
    /** Those that Varve, Hadoop and the JDK start on first use. */
    private static final Pattern LASTING_THREADS = Pattern.compile(
            "varve-.*|globalEventExecutor.*|org\\.apache\\.hadoop\\..*|process reaper.*|ForkJoinPool\\.commonPool.*"
                    + "|CompletableFutureDelayScheduler");

    private TaskMain() {}

    /** The argument is the daemon's section of the configuration, which says what host this is. */
    public static void main(String[] arguments) {
        JobJvm.setUpLogging();
        Thread.setDefaultUncaughtExceptionHandler(TaskMain::threadDied);
        try {
            serve(arguments[0]);
        } catch (Throwable e) {
            fail(e);
        }
        System.exit(0);
    }

    /** As on YARN, an Error in any thread fails the task, and an exception is the job's own affair. */
    private static void threadDied(Thread thread, Throwable thrown) {
        if (thrown instanceof Exception || ShutdownHookManager.get().isShutdownInProgress()) {
            System.err.print("Exception in thread \"" + thread.getName() + "\" ");
            thrown.printStackTrace();
        } else {
            fail(thrown);
        }
    }

    /** Ends the JVM even if it cannot say why, as when the heap is full. */
    private static void fail(Throwable thrown) {
        try {
            Throwable cause = Throwables.getRootCause(thrown);
            if (cause instanceof HopelessTask) {
                fail(String.valueOf(cause.getMessage()), true);
            }
            thrown.printStackTrace();
            String hint = cause instanceof OutOfMemoryError
                    ? "; see mapreduce.map.memory.mb and mapreduce.reduce.memory.mb."
                    : "";
            fail(cause + hint, false);
        } catch (IOException e) {
            System.err.println("Could not report the failure: " + e);
        } finally {
            Runtime.getRuntime().halt(1);
        }
    }

    static void fail(String sentence, boolean hopeless) throws IOException {
        System.out.flush();
        Daemon.send(TaskEvent.newBuilder()
                .setFailure(TaskFailure.newBuilder()
                        .setSentence(sentence.lines().findFirst().orElse(""))
                        .setHopeless(hopeless)));
        System.exit(1);
    }

    private static void serve(String section) throws Exception {
        TaskOrder order = Daemon.nextOrder();
        if (order == null) {
            return;
        }
        Config config = Config.find(null).section(section);
        VarveFiles cluster = ClusterAccess.connect(
                        config,
                        new ClientOptions(ClientOptions.DEFAULT.connectLimit(), false, Ledger::haltIfLockIsLost))
                .files();
        JobJvm.addDefaults(config);
        JobJvm.logIn(UserNames.user(LocalUsers.self().getUid()));
        StagedJob job = new StagedJob(cluster, order.getJob());
        for (int tasks = 1; order != null; tasks++) {
            Set<Thread> threads = Thread.getAllStackTraces().keySet();
            Properties properties = (Properties) System.getProperties().clone();
            boolean reusable = job.run(order) && tasks < MAX_TASKS && leftNoThread(threads) && leftLittleHeap();
            System.setProperties(properties);
            System.out.flush();
            Daemon.send(TaskEvent.newBuilder().setDone(TaskDone.newBuilder().setReusable(reusable)));
            order = reusable ? Daemon.nextOrder() : null;
        }
    }

    private static boolean leftNoThread(Set<Thread> before) {
        return !Thread.interrupted()
                && Thread.getAllStackTraces().keySet().stream()
                        .allMatch(thread -> before.contains(thread)
                                || LASTING_THREADS.matcher(thread.getName()).matches());
    }

    /** A table in a static field would still be there when the next task builds its own. */
    private static boolean leftLittleHeap() {
        Runtime runtime = Runtime.getRuntime();
        long little = runtime.maxMemory() / HEAP_DIVISOR;
        if (runtime.totalMemory() - runtime.freeMemory() > little) {
            System.gc();
        }
        return runtime.totalMemory() - runtime.freeMemory() <= little;
    }
}
