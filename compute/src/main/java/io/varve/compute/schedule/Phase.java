package io.varve.compute.schedule;

import io.varve.compute.job.Counters;
import io.varve.compute.wire.AttemptSpan.Outcome;
import io.varve.compute.wire.PhaseStatus;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A job's maps, its reduces or its scans. */
final class Phase {
    /** A straggler has run for at least this long, and for several times the mean of the finished tasks. */
    static final Duration STRAGGLER_FLOOR = Duration.ofSeconds(5);

    private static final int STRAGGLER_FACTOR = 3;
    private static final int TASKS_PER_SPECULATION = 10;

    final List<Task> tasks;
    final WaitingTasks waiting = new WaitingTasks();
    final Set<Attempt> running = new LinkedHashSet<>();
    private int released;
    private int done;
    private int attempts;
    private int timed;
    private long timedNanos;

    Phase(List<Task> tasks) {
        this.tasks = tasks;
    }

    /** Makes the first {@code count} tasks eligible to run. */
    void release(long count) {
        for (; released < Math.min(count, tasks.size()); released++) {
            Task task = tasks.get(released);
            if (!task.isDone() && task.running.isEmpty()) {
                waiting.add(task);
            }
        }
    }

    /** Marks a task as printed, and so as done, even if it finished under an earlier scheduler. */
    void printed(Task task) {
        done += task.isDone() ? 0 : 1;
        task.printed = true;
        task.winner = null;
        waiting.remove(task);
    }

    boolean isDone() {
        return done == tasks.size();
    }

    void started(Attempt attempt) {
        waiting.remove(attempt.task);
        attempts++;
        running.add(attempt);
        attempt.task.running.add(attempt);
        attempt.worker.running.put(attempt.id, attempt);
    }

    /** Puts the task back in the queue, unless it is done or another attempt of it is running. */
    void stopped(Attempt attempt, Outcome outcome) {
        attempt.job.timeline.add(attempt, outcome);
        attempt.task.attemptEnded(attempt, outcome);
        running.remove(attempt);
        attempt.task.running.remove(attempt);
        attempt.worker.running.remove(attempt.id);
        if (!attempt.task.isDone() && attempt.task.running.isEmpty()) {
            waitAgain(attempt.task);
        }
    }

    private void waitAgain(Task task) {
        if (isReleased(task)) {
            waiting.add(task);
        }
    }

    /** An adopted task can be running before it is released, and gets no further attempt until it is. */
    private boolean isReleased(Task task) {
        return task.id.getIndex() < released;
    }

    void won(Attempt attempt, long nowNanos) {
        attempt.task.winner = attempt;
        attempt.task.quoteTransition = attempt.latest.getQuoteTransition();
        attempt.task.counters = attempt.latest.getCountersMap().entrySet().stream()
                .collect(Collectors.toUnmodifiableMap(
                        counter -> Counters.shared(counter.getKey()), Map.Entry::getValue));
        done++;
        // An attempt that finished under an earlier scheduler has no known duration, so it is left out of the mean.
        if (nowNanos != attempt.startNanos) {
            timed++;
            timedNanos += nowNanos - attempt.startNanos;
        }
    }

    void outputLost(Task task) {
        task.winner = null;
        done--;
        waitAgain(task);
    }

    /** Chooses a waiting task or, if there is none, a speculative attempt of a straggler on another host. */
    WaitingTasks.@Nullable Choice choose(List<Worker> free, long nowNanos) {
        if (!waiting.isEmpty()) {
            return waiting.choose(free, nowNanos);
        }
        long doubled = running.stream()
                        .filter(attempt -> attempt.task.running.size() > 1)
                        .count()
                / 2;
        if (timed == 0 || doubled > tasks.size() / TASKS_PER_SPECULATION) {
            return null;
        }
        long slowNanos = Math.max(STRAGGLER_FLOOR.toNanos(), STRAGGLER_FACTOR * timedNanos / timed);
        for (Attempt attempt : running) {
            if (!attempt.task.speculated && isReleased(attempt.task) && nowNanos - attempt.startNanos > slowNanos) {
                WaitingTasks.Choice choice = waiting.place(
                        attempt.task,
                        free.stream()
                                .filter(worker -> !worker.host().equals(attempt.worker.host()))
                                .toList(),
                        nowNanos);
                if (choice != null) {
                    return choice;
                }
            }
        }
        return null;
    }

    PhaseStatus status() {
        Map<Task, Double> partial = new HashMap<>();
        running.forEach(attempt -> partial.merge(attempt.task, attempt.latest.getProgress(), Math::max));
        double sum =
                done + partial.values().stream().mapToDouble(share -> share).sum();
        return PhaseStatus.newBuilder()
                .setTasks(tasks.size())
                .setDone(done)
                .setAttempts(attempts)
                .setRunning(partial.size())
                .setProgress(tasks.isEmpty() ? 1 : sum / tasks.size())
                .build();
    }
}
