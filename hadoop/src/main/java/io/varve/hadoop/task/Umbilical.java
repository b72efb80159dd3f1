package io.varve.hadoop.task;

import com.google.common.reflect.AbstractInvocationHandler;
import com.google.common.reflect.Reflection;
import io.varve.client.api.VarveFile;
import io.varve.compute.wire.TaskProgress;
import io.varve.hadoop.fs.ClusterAccess;
import io.varve.hadoop.job.CounterNames;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import org.apache.hadoop.mapred.AMFeedback;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.jspecify.annotations.Nullable;

/**
 * What one of Hadoop's tasks reports to, and asks for leave to commit. It is a proxy because the interface names classes
 * that are private to Hadoop's package.
 */
final class Umbilical extends AbstractInvocationHandler {
    private final Ledger ledger;
    private final String task;
    private final Check outputCheck;
    private @Nullable VarveFile commitLock;

    /** Another attempt has committed this task's output. */
    static final class Beaten extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    interface Check {
        void run() throws IOException;
    }

    private Umbilical(Ledger ledger, String task, Check outputCheck) {
        this.outputCheck = outputCheck;
        this.ledger = ledger;
        this.task = task;
    }

    static TaskUmbilicalProtocol of(Ledger ledger, String task, Check outputCheck) {
        return Reflection.newProxy(TaskUmbilicalProtocol.class, new Umbilical(ledger, task, outputCheck));
    }

    @Override
    protected @Nullable Object handleInvocation(Object proxy, Method method, @Nullable Object[] arguments)
            throws IOException {
        switch (method.getName()) {
            case "statusUpdate", "commitPending" -> {
                // Without a status it is a mere ping, which a task that hangs sends too.
                if (arguments[1] instanceof TaskStatus status) {
                    Daemon.progress(TaskProgress.newBuilder()
                            .setShare(status.getProgress())
                            .setActivity(status.getStateString())
                            .putAllCounters(CounterNames.flatten(status.getCounters())));
                }
                AMFeedback feedback = new AMFeedback();
                feedback.setTaskFound(true);
                return feedback;
            }
            case "canCommit" -> {
                awaitTurnToCommit();
                return true;
            }
            case "done" -> noteCommit();
            case "fatalError", "fsError", "shuffleError" -> TaskMain.fail(String.valueOf(arguments[1]), false);
            case "reportDiagnosticInfo" -> System.err.println(arguments[1]);
            case "reportNextRecordRange" -> {}
            default -> throw new UnsupportedOperationException(method.getName());
        }
        return null;
    }

    /** Its failures are unchecked, since Hadoop would try again after others. */
    private void awaitTurnToCommit() {
        try {
            // After the commit, no other attempt could make up for a write that fails.
            ClusterAccess.syncOpenFiles();
            VarveFile lock = ledger.lock(task);
            if (ledger.has(task + "." + Ledger.COMMITTED) || ledger.has(Ledger.ENDING)) {
                lock.close();
                throw new Beaten();
            }
            outputCheck.run();
            commitLock = lock;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void noteCommit() throws IOException {
        if (commitLock != null) {
            ledger.add(task + "." + Ledger.COMMITTED);
            commitLock.close();
            commitLock = null;
        }
    }
}
