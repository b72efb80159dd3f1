package io.varve.compute.schedule;

import io.varve.compute.wire.Order;
import io.varve.compute.wire.WorkerInfo;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Consumer;

/** A compute daemon as the scheduler sees it. One that joins again is a new worker. */
public final class Worker {
    final WorkerInfo info;
    final Consumer<Order> orders;
    final Map<Long, Attempt> running = new LinkedHashMap<>();

    public Worker(WorkerInfo info, Consumer<Order> orders) {
        this.info = info;
        this.orders = orders;
    }

    public String host() {
        return info.getHost();
    }

    public String address() {
        return info.getAddress();
    }

    public int slots() {
        return info.getSlots();
    }

    boolean canRun(Job job) {
        return info.getPlanFormat() >= job.planFormat && (!info.hasOnlyUid() || info.getOnlyUid() == job.uid());
    }

    double load() {
        return (double) running.size() / info.getSlots();
    }
}
