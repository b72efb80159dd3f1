package io.varve.nativetest.torture;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What the clients report: each operation once as it starts, and again as it ends. */
final class History {
    private final List<Operation> ended = new ArrayList<>();
    private final Map<String, Operation> underWay = new HashMap<>();
    private final Map<String, Long> lastEndedStart = new HashMap<>();
    private final Map<String, Long> lastSuccessStart = new HashMap<>();

    synchronized void add(Operation operation) {
        if (operation.result().equals(Operation.DIED)) {
            underWay.put(operation.lane(), operation);
            return;
        }
        underWay.remove(operation.lane());
        ended.add(operation);
        lastEndedStart.put(operation.lane(), operation.start());
        if (!operation.failed()) {
            lastSuccessStart.put(operation.lane(), operation.start());
        }
    }

    /** Marks the client's unfinished operations as indeterminate. */
    synchronized void died(String client) {
        for (Operation operation : List.copyOf(underWay.values())) {
            if (operation.client().equals(client)) {
                underWay.remove(operation.lane());
                ended.add(operation.ending(System.nanoTime(), Operation.DIED));
            }
        }
    }

    /** The clients' threads that have not finished an operation that they began after the moment. */
    synchronized List<String> stuckSince(long nanos, Collection<String> clients, boolean needSuccess) {
        Map<String, Long> last = needSuccess ? lastSuccessStart : lastEndedStart;
        return clients.stream()
                .flatMap(client -> Workload.JOBS.stream().map(job -> client + "/" + job))
                .filter(lane -> last.getOrDefault(lane, nanos) - nanos <= 0)
                .toList();
    }

    synchronized List<Operation> operations() {
        return List.copyOf(ended);
    }
}
