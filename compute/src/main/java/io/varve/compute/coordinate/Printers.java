package io.varve.compute.coordinate;

import io.varve.compute.schedule.Job;
import io.varve.compute.schedule.Scheduler;
import io.varve.compute.wire.Collect;
import io.varve.compute.wire.MapOutput;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Connection;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Tracks the clients that print jobs' outputs, and kills a job whose client has gone. Used only on the scheduler's
 * thread.
 */
final class Printers {
    /** A live client calls every second, so it will have reconnected within this time. */
    private static final Duration DISCONNECTED_LIMIT = Duration.ofSeconds(5);

    private static final Duration UNHEARD_LIMIT = Duration.ofMinutes(1);
    /** For a client that is connected but silent, as when it is suspended by Ctrl-Z. */
    private static final Duration CONNECTED_LIMIT = Duration.ofDays(1);

    private final Scheduler scheduler;
    private final Map<Job, Printer> printers = new HashMap<>();

    private static final class Printer {
        long heardNanos = System.nanoTime();

        @Nullable
        Connection connection;

        @Nullable
        Call waiting;

        boolean isGone() {
            Duration limit =
                    connection == null ? UNHEARD_LIMIT : connection.isOpen() ? CONNECTED_LIMIT : DISCONNECTED_LIMIT;
            return System.nanoTime() - heardNanos > limit.toNanos();
        }
    }

    Printers(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    /**
     * Records the client's progress, and answers its long poll as soon as the next output is ready. The caller answers
     * it on a timeout or at the job's end.
     */
    void collect(Call call, Job job, Collect collect) {
        Printer printer = printers.computeIfAbsent(job, ignored -> new Printer());
        printer.heardNanos = System.nanoTime();
        printer.connection = call.connection();
        if (collect.getWaitMillis() > 0) {
            printer.waiting = call;
        }
        scheduler.collected(job, collect);
        answerWaiting();
    }

    void answerWaiting() {
        printers.forEach((job, printer) -> {
            MapOutput next = job.nextToPrint();
            if (printer.waiting != null && next != null) {
                printer.waiting.reply(job.summary().toBuilder().setReady(next).build());
                printer.waiting = null;
            }
        });
    }

    void endAbandoned() {
        List<Job> jobs = scheduler.printedJobs();
        printers.keySet().retainAll(new HashSet<>(jobs));
        for (Job job : jobs) {
            if (printers.computeIfAbsent(job, ignored -> new Printer()).isGone()) {
                scheduler.kill(job, "The command that printed its output went away.");
            }
        }
    }
}
