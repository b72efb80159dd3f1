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
 * Chooses which waiting task goes where. A map waits a moment for a slot beside its data, then a moment more for one in
 * the same rack, and then runs anywhere.
 */
final class WaitingTasks {
    static final Duration LOCALITY_WAIT = Duration.ofSeconds(3);

    private final Set<Task> all = new LinkedHashSet<>();
    private final SetMultimap<String, Task> byHost = LinkedHashMultimap.create();
    private final SetMultimap<String, Task> byRack = LinkedHashMultimap.create();
    /** Those with no worker beside their data, for which waiting gains nothing. */
    private final Set<Task> homeless = new LinkedHashSet<>();
    /** They go first and do not wait for a host beside their data, so that a job that will fail does so early. */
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
        homeless.clear();
        all.stream().filter(this::isHomeless).forEach(homeless::add);
    }

    void add(Task task) {
        if (!task.failedOn.isEmpty()) {
            retries.add(task);
            return;
        }
        all.add(task);
        task.split.getHostsList().forEach(host -> byHost.put(host, task));
        task.split.getRacksList().forEach(rack -> byRack.put(rack, task));
        if (isHomeless(task)) {
            homeless.add(task);
        }
    }

    void remove(Task task) {
        all.remove(task);
        retries.remove(task);
        homeless.remove(task);
        task.split.getHostsList().forEach(host -> byHost.remove(host, task));
        task.split.getRacksList().forEach(rack -> byRack.remove(rack, task));
    }

    /** The workers have a free slot, and come least loaded first. */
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
        return choice != null ? choice : first(waits >= 2 ? all : homeless, free, nowNanos);
    }

    /** The nearest of the workers, but none on a host where the task has failed while there are others to try, or too soon. */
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

    private boolean isHomeless(Task task) {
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
