package io.varve.compute.coordinate;

import io.varve.compute.schedule.Job;
import io.varve.protocol.rpc.Call;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** A job from its submission until its final record is saved. Used only on the scheduler's thread. */
final class LiveJob {
    final int uid;
    /** Completes once the job's plan is stored and the scheduler has it. */
    final CompletableFuture<Job> admitted = new CompletableFuture<>();
    /** Long-polling calls, which are answered early if the job ends. */
    final Set<Call> watchers = new HashSet<>();

    int tasks;

    LiveJob(int uid) {
        this.uid = uid;
    }

    void dismissCallers() {
        admitted.completeExceptionally(SchedulerLock.notHeld());
        watchers.forEach(call -> call.fail(SchedulerLock.notHeld()));
    }
}
