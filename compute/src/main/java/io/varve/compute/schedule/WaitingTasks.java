package io.varve.compute.schedule;

import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.SetMultimap;
import io.varve.compute.wire.Split;
import java.time.Duration;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Matches waiting tasks to workers by delay scheduling: a map waits briefly for a slot on a host that stores its data,
 * then for one in the same rack, and then runs anywhere.
 */
final class WaitingTasks {
    static final Duration LOCALITY_WAIT = Duration.ofSeconds(3);

    private final Set<Task> all = new LinkedHashSet<>();
    private final SetMultimap<String, Task> byHost = LinkedHashMultimap.create();
    private final SetMultimap<String, Task> byRack = LinkedHashMultimap.create();
    /** Tasks whose data is on no host with a worker, so that waiting for locality would gain nothing. */
    private final Set<Task> nonLocal = new LinkedHashSet<>();
    /**
     * Tasks that have failed before. They go first and do not wait for locality, so that a job that is going to fail
     * does so early.
     */
    private final Set<Task> retries = new LinkedHashSet<>();

    private Set<String> hosts = Set.of();
    private boolean moreHostsExpected;
    private boolean passedOver;
    private long passedOverSinceNanos;

    record Choice(Task task, Worker worker) {}

    boolean isEmpty() {
        return all.isEmpty() && retries.isEmpty();
    }

    /** The hosts whose workers may run the job. */
    void setHosts(Set<String> usable, boolean moreExpected) {
        hosts = usable;
        moreHostsExpected = moreExpected;
        nonLocal.clear();
        all.stream().filter(this::isNonLocal).forEach(nonLocal::add);
    }

    void add(Task task) {
        if (!task.failedOn.isEmpty()) {
            retries.add(task);
            return;
        }
        all.add(task);
        task.split.getHostsList().forEach(host -> byHost.put(host, task));
        task.split.getRacksList().forEach(rack -> byRack.put(rack, task));
        if (isNonLocal(task)) {
            nonLocal.add(task);
        }
    }

    void remove(Task task) {
        all.remove(task);
        retries.remove(task);
        nonLocal.remove(task);
        task.split.getHostsList().forEach(host -> byHost.remove(host, task));
        task.split.getRacksList().forEach(rack -> byRack.remove(rack, task));
    }

    /** Each of the given workers has a free slot, and the least loaded comes first. */
    @Nullable
    Choice choose(List<Worker> free, long nowNanos) {
        Choice choice = first(retries, free, nowNanos);
        if (choice != null || all.isEmpty()) {
            return choice;
        }
        choice = near(free, worker -> byHost.get(worker.host()));
        if (choice != null) {
            passedOver = false;
            return choice;
        }
        if (!passedOver) {
            passedOver = true;
            passedOverSinceNanos = nowNanos;
        }
        long waits = (nowNanos - passedOverSinceNanos) / LOCALITY_WAIT.toNanos();
        choice = waits >= 1 ? near(free, worker -> byRack.get(worker.info.getRack())) : null;
        return choice != null ? choice : first(waits >= 2 ? all : nonLocal, free, nowNanos);
    }

    /**
     * Picks the worker nearest to the task's data. A host where the task has failed is used only once it has failed on
     * every host, and after a backoff.
     */
    @Nullable
    Choice place(Task task, List<Worker> free, long nowNanos) {
        boolean anywhere = task.failedOn.containsAll(hosts) && nowNanos - task.retryNanos >= 0;
        return free.stream()
                .filter(worker -> anywhere || !task.failedOn.contains(worker.host()))
                .min(Comparator.comparingInt(worker -> distance(task.split, worker)))
                .map(worker -> new Choice(task, worker))
                .orElse(null);
    }

    private @Nullable Choice first(Set<Task> tasks, List<Worker> free, long nowNanos) {
        for (Task task : tasks) {
            Choice choice = place(task, free, nowNanos);
            if (choice != null) {
                return choice;
            }
        }
        return null;
    }

    private static @Nullable Choice near(List<Worker> free, Function<Worker, Set<Task>> nearby) {
        for (Worker worker : free) {
            Set<Task> tasks = nearby.apply(worker);
            if (!tasks.isEmpty()) {
                return new Choice(tasks.iterator().next(), worker);
            }
        }
        return null;
    }

    private boolean isNonLocal(Task task) {
        return task.split.getHostsCount() == 0
                || (!moreHostsExpected && task.split.getHostsList().stream().noneMatch(hosts::contains));
    }

    private static int distance(Split split, Worker worker) {
        if (split.getHostsList().contains(worker.host())) {
            return 0;
        }
        return split.getRacksList().contains(worker.info.getRack()) ? 1 : 2;
    }
}
