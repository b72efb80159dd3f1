package io.varve.nativetest.torture;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Decides whether one key's operations could have happened one at a time, each between its start and its end. It goes
 * through the history once, carrying every state that is still possible.
 */
final class Linearizability {
    /**
     * How long an operation may still take effect after its client gave up: longer than a dead client's session lasts.
     */
    static final Duration LATE_EFFECT_LIMIT = Duration.ofSeconds(60);

    /** One possible state: the names' values, and which of the operations in progress have already taken effect. */
    private record State(Map<String, String> names, Set<Operation> done) {}

    private record Event(long nanos, boolean ends, Operation operation) {}

    private Linearizability() {}

    /** Describes the first operation that no order explains. */
    static Optional<String> violation(List<Operation> history) {
        Set<Operation> underWay = new HashSet<>();
        Set<State> states = Set.of(new State(Map.of(), Set.of()));
        for (Event event : events(history)) {
            Operation operation = event.operation();
            if (!event.ends()) {
                underWay.add(operation);
                continue;
            }
            Set<State> next = afterEnd(operation, states, underWay);
            if (next.isEmpty()) {
                return Optional.of("No order of operations explains [%s]; the state before it was one of %s."
                        .formatted(
                                operation.toLine(),
                                states.stream()
                                        .map(State::names)
                                        .distinct()
                                        .limit(5)
                                        .toList()));
            }
            underWay.remove(operation);
            states = next;
        }
        return Optional.empty();
    }

    private static List<Event> events(List<Operation> history) {
        return history.stream()
                .filter(each ->
                        !each.failed() || (each.isIndeterminate() && each.verb().changes()))
                .flatMap(each -> Stream.of(
                        new Event(each.start(), false, each),
                        new Event(each.end() + (each.isIndeterminate() ? LATE_EFFECT_LIMIT.toNanos() : 0), true, each)))
                .sorted(Comparator.comparingLong(Event::nanos).thenComparing(Event::ends))
                .toList();
    }

    /**
     * The possible states once an operation has ended. Others in progress are applied only where they precede it; the
     * rest can be applied later.
     */
    private static Set<State> afterEnd(Operation ending, Set<State> states, Set<Operation> underWay) {
        Set<State> after = new HashSet<>();
        Set<State> seen = new HashSet<>(states);
        for (Deque<State> open = new ArrayDeque<>(states); !open.isEmpty(); ) {
            State state = open.remove();
            Set<Operation> others = new HashSet<>(state.done());
            boolean tookEffect = others.remove(ending);
            if (tookEffect || ending.isIndeterminate()) {
                after.add(new State(state.names(), others));
            }
            for (Operation next : underWay) {
                if (!tookEffect && !state.done().contains(next)) {
                    step(state, next).filter(seen::add).ifPresent(open::add);
                }
            }
        }
        return after;
    }

    private static Optional<State> step(State state, Operation operation) {
        Map<String, String> names = new TreeMap<>(state.names());
        String answer = perform(operation, names);
        if (operation.isIndeterminate() ? names.equals(state.names()) : !answer.equals(operation.result())) {
            return Optional.empty();
        }
        Set<Operation> done = new HashSet<>(state.done());
        done.add(operation);
        return Optional.of(new State(names, done));
    }

    private static String perform(Operation operation, Map<String, String> names) {
        String name = operation.name();
        return switch (operation.verb()) {
            case CREATE -> names.putIfAbsent(name, operation.value()) == null ? Operation.OK : "EEXIST";
            case REMOVE -> names.remove(name) != null ? Operation.OK : "ENOENT";
            case RENAME -> {
                if (!names.containsKey(name)) {
                    yield "ENOENT";
                }
                names.put(operation.value(), names.remove(name));
                yield Operation.OK;
            }
            case PUT -> {
                names.put(name, operation.value());
                yield Operation.OK;
            }
            case GET -> names.getOrDefault(name, Operation.NONE);
            case LIST -> listing(names);
            case APPEND, READ -> throw new IllegalArgumentException("Logs have a checker of their own.");
        };
    }

    static String listing(Map<String, String> names) {
        return new TreeMap<>(names).toString().replace(" ", "");
    }
}
