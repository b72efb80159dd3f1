package io.varve.nativetest.simulation.history;

import com.google.common.base.Joiner;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;

/**
 * Searches for an order of one object's operations, as Wing and Gong's algorithm does, and never twice from the same
 * position. It is quick on a sound history: reads that fit are taken without a choice, and it goes on from the position
 * that has placed the most operations with the fewest changes of unknown outcome.
 */
final class Linearizability<S> {
    private static final int MAX_POSITIONS = 2_000_000;
    /** So many placed operations make up for assuming that one change of unknown outcome took effect. */
    private static final int COST_OF_ASSUMING = 6;

    private static final int OPERATIONS_SHOWN = 40;

    /** By start. */
    private final List<Operation<S>> operations;
    /** For each operation, the index of the one that must come first, or -1. */
    private final int[] prerequisites;

    private final Queue<Lead<S>> leads =
            new PriorityQueue<>(Comparator.<Lead<S>>comparingInt(Lead::rank).thenComparingLong(lead -> -lead.number()));
    private final Set<Position<S>> seen = new HashSet<>();

    /** The state after some of the operations, and the others, which are still to be placed. */
    private record Position<S>(S state, BitSet unplaced) {
        Position<S> after(int operation, S next) {
            BitSet rest = (BitSet) unplaced.clone();
            rest.clear(operation);
            return new Position<>(next, rest);
        }
    }

    /** A position to go on from, with the cost of the assumptions that led to it and the last change on the way. */
    private record Lead<S>(Position<S> position, int assumed, int lastChange, int rank, long number) {}

    Linearizability(List<Operation<S>> history) {
        operations = history.stream()
                .filter(operation -> operation.outcome != Operation.Outcome.NO_EFFECT)
                .sorted(Comparator.comparingLong(operation -> operation.start))
                .toList();
        Map<Operation<S>, Integer> indexes = new HashMap<>();
        operations.forEach(operation -> indexes.put(operation, indexes.size()));
        prerequisites = operations.stream()
                .mapToInt(operation -> indexes.getOrDefault(operation.prerequisite(), -1))
                .toArray();
    }

    Optional<String> violation(S initial) {
        BitSet all = new BitSet();
        all.set(0, operations.size());
        Position<S> furthest = new Position<>(initial, all);
        add(furthest, 0, -1);
        while (!leads.isEmpty() && seen.size() < MAX_POSITIONS) {
            Lead<S> lead = leads.remove();
            long deadline = deadline(lead.position());
            if (deadline == Operation.NEVER) {
                return Optional.empty();
            }
            furthest = deadline > deadline(furthest) ? lead.position() : furthest;
            addSuccessors(lead, deadline);
        }
        return Optional.of((leads.isEmpty() ? "" : "The search was given up. ") + explain(furthest));
    }

    private void add(Position<S> position, int assumed, int lastChange) {
        placeReadsThatFit(position);
        if (seen.add(position)) {
            leads.add(new Lead<>(
                    position, assumed, lastChange, position.unplaced().cardinality() + assumed, seen.size()));
        }
    }

    /** The earliest end of an unplaced operation. Nothing that starts later can be placed yet. */
    private long deadline(Position<S> position) {
        long deadline = Operation.NEVER;
        for (int i = next(position, 0, deadline); i >= 0; i = next(position, i + 1, deadline)) {
            deadline = Math.min(deadline, operations.get(i).end);
        }
        return deadline;
    }

    /** The first unplaced operation from this index on that starts by the deadline, or -1. */
    private int next(Position<S> position, int from, long deadline) {
        int i = position.unplaced().nextSetBit(from);
        return i >= 0 && operations.get(i).start <= deadline ? i : -1;
    }

    /** Placing a read early rules out no order, since it changes nothing. */
    private void placeReadsThatFit(Position<S> position) {
        // Later operations cannot end before an earlier one starts, so one pass knows the deadline well enough.
        long deadline = Operation.NEVER;
        for (int i = next(position, 0, deadline); i >= 0; i = next(position, i + 1, deadline)) {
            if (operations.get(i).readOnly && apply(position, i) != null) {
                position.unplaced().clear(i);
            } else {
                deadline = Math.min(deadline, operations.get(i).end);
            }
        }
    }

    /** Among equals the last added is tried first, so the change that ends soonest is added last. */
    private void addSuccessors(Lead<S> lead, long deadline) {
        Position<S> position = lead.position();
        List<Integer> changes = new ArrayList<>();
        for (int i = next(position, 0, deadline); i >= 0; i = next(position, i + 1, deadline)) {
            if (!operations.get(i).readOnly) {
                changes.add(i);
            }
        }
        changes.sort(Comparator.comparingLong(i -> operations.get(i).end));
        for (int i : Lists.reverse(changes)) {
            Operation<S> change = operations.get(i);
            boolean unknown = change.outcome == Operation.Outcome.UNKNOWN;
            S next = apply(position, i);
            if (next != null && !(unknown && next.equals(position.state()))) {
                // Writes that follow each other are usually committed together.
                boolean follows = prerequisites[i] >= 0 && prerequisites[i] == lead.lastChange();
                add(position.after(i, next), lead.assumed() + (!unknown ? 0 : follows ? 1 : COST_OF_ASSUMING), i);
            }
            if (unknown && change.end == deadline) {
                add(without(position, i), lead.assumed(), -1);
            }
        }
    }

    /** A change's last chance passes, and with it that of every change that needs it. */
    private Position<S> without(Position<S> position, int change) {
        BitSet dropped = new BitSet();
        dropped.set(change);
        for (int i = change + 1; i < operations.size(); i++) {
            if (prerequisites[i] >= 0
                    && dropped.get(prerequisites[i])
                    && operations.get(i).outcome == Operation.Outcome.UNKNOWN) {
                dropped.set(i);
            }
        }
        BitSet rest = (BitSet) position.unplaced().clone();
        rest.andNot(dropped);
        return new Position<>(position.state(), rest);
    }

    private S apply(Position<S> position, int operation) {
        return prerequisites[operation] >= 0 && position.unplaced().get(prerequisites[operation])
                ? null
                : operations.get(operation).step.apply(position.state());
    }

    private String explain(Position<S> stuck) {
        long deadline = deadline(stuck);
        Operation<S> culprit = operations.stream()
                .filter(operation ->
                        operation.end == deadline && stuck.unplaced().get(operations.indexOf(operation)))
                .findFirst()
                .orElseThrow();
        List<Operation<S>> before = operations.stream()
                .filter(operation -> operation.start <= deadline)
                .toList();
        return "No order explains [%s]. The best left the state as %s. The last operations were:\n  %s"
                .formatted(
                        culprit,
                        stuck.state(),
                        Joiner.on("\n  ")
                                .join(before.subList(Math.max(0, before.size() - OPERATIONS_SHOWN), before.size())));
    }
}
