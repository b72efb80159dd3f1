package io.varve.compute.schedule;

import io.varve.compute.wire.AttemptReport;

/** One run of a task on one worker. */
final class Attempt {
    final long id;
    final Job job;
    final Task task;
    final Worker worker;
    final long startNanos;

    /** Which of its task's attempts under this scheduler it is, counted from 0. */
    final int number;
    /** For display only; scheduling uses the monotonic clock. */
    final long startMillis = System.currentTimeMillis();

    AttemptReport latest = AttemptReport.getDefaultInstance();

    Attempt(long id, Job job, Task task, Worker worker, long startNanos) {
        this.id = id;
        this.job = job;
        this.task = task;
        this.worker = worker;
        this.startNanos = startNanos;
        number = task.attempts++;
    }

    @Override
    public String toString() {
        return task + " on " + worker.host();
    }
}
