package io.varve.nativetest.simulation;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import com.google.errorprone.annotations.FormatMethod;
import io.varve.meta.stored.Batch;
import io.varve.meta.stored.Command;
import io.varve.protocol.wire.Policy;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.SortedMap;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.random.RandomGenerator;

/** The one queue of events, the one source of randomness, and the true time. */
final class Simulation {
    static final List<String> META_ADDRESSES = List.of("meta-1:7000", "meta-2:7000", "meta-3:7000");

    private final SplittableRandom random;
    private final PriorityQueue<Event> events = new PriorityQueue<>();
    private final SortedMap<String, Long> counts = new TreeMap<>();
    private final SortedMap<String, Long> faults = new TreeMap<>();
    private final Multiset<Long> revocations = HashMultiset.create();
    private long now;
    private long scheduled;
    private long history;
    private AssertionError failure;
    private final Map<Long, RangeSet<Long>> mayBeLost = new HashMap<>();

    /** Whose code is running; null for the harness's own. */
    SimProcess current;

    private record Event(long time, long sequence, Runnable task) implements Comparable<Event> {
        @Override
        public int compareTo(Event other) {
            return time != other.time ? Long.compare(time, other.time) : Long.compare(sequence, other.sequence);
        }
    }

    Simulation(long seed) {
        random = new SplittableRandom(seed);
    }

    /** In nanoseconds since the run began. No process's clock shows it. */
    long now() {
        return now;
    }

    RandomGenerator random() {
        return random;
    }

    boolean chance(double probability) {
        return random.nextDouble() < probability;
    }

    <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    /** Nanoseconds between the two, with each order of magnitude as likely as the next. */
    long millisBetween(double least, double most) {
        return (long) (1e6 * least * StrictMath.pow(most / least, random.nextDouble()));
    }

    List<String> metaAddresses() {
        return META_ADDRESSES;
    }

    void after(Duration delay, Runnable task) {
        after(delay.toNanos(), task);
    }

    void after(long nanos, Runnable task) {
        events.add(new Event(now + Math.max(0, nanos), scheduled++, task));
    }

    /**
     * A task that waits calls this too, so events can run inside another. The outer one then goes on only when the inner
     * has ended, as if its thread had been slow.
     */
    void runUntil(BooleanSupplier done) {
        SimProcess waiting = current;
        while (failure == null && !done.getAsBoolean()) {
            Event event = events.remove();
            now = event.time();
            trace(now);
            current = null;
            try {
                event.task().run();
            } catch (RuntimeException | Error e) {
                failWith(e);
            }
        }
        current = waiting;
        if (failure != null) {
            throw failure;
        }
    }

    void runFor(Duration length) {
        long end = now + length.toNanos();
        runUntil(() -> now >= end);
    }

    /** For the report of what was exercised. */
    void count(String what) {
        counts.merge(what, 1L, Long::sum);
    }

    /** To be called when a fault takes effect, which may be later than it was set up, or never. */
    void countFault(String kind, Object target) {
        faults.merge(kind, 1L, Long::sum);
        SimulationLog.fault(kind, target);
    }

    SortedMap<String, Long> counts() {
        return counts;
    }

    SortedMap<String, Long> faults() {
        return faults;
    }

    /** Adds to the hash by which two runs of a seed are compared. */
    void trace(long value) {
        history = Long.rotateLeft(history ^ value, 23) * 0x9E3779B97F4A7C15L;
    }

    long history() {
        return history;
    }

    /** The bytes of a chunk whose last copies a fault may have taken, so that a read of them may fail. The set is live. */
    RangeSet<Long> mayBeLost(long chunk) {
        return mayBeLost.computeIfAbsent(chunk, none -> TreeRangeSet.create());
    }

    boolean mayHaveLostBytes() {
        return mayBeLost.values().stream().anyMatch(bytes -> !bytes.isEmpty());
    }

    /** For each entry that a leader proposes. */
    void noteProposed(Batch batch) {
        for (Command command : batch.getCommandsList()) {
            if (command.hasRevokeDelegations()) {
                count("delegations revoked");
                revocations.add(command.getRevokeDelegations());
            } else if (command.hasConvert()) {
                Policy form = command.getConvert().getConversion().getPolicy();
                count(
                        !command.getConvert().hasConversion()
                                ? "chunks found incompressible"
                                : "conversions to " + (form.getParityParts() > 0 ? "coded parts" : "copies")
                                        + (form.getCompression() == Policy.Compression.ZSTD ? ", compressed" : ""));
            } else if (command.getChange().getRequest().hasDeferred()) {
                command.getChange()
                        .getRequest()
                        .getDeferred()
                        .getChangesList()
                        .forEach(change ->
                                count("deferred changes: " + change.getRequest().getOpCase()));
            }
        }
    }

    int revocationsOf(long session) {
        return revocations.count(session);
    }

    /** Ends the run after the present event. It does not throw, since the code that called it might catch that. */
    @FormatMethod
    void fail(String format, Object... arguments) {
        failWith(new AssertionError(format.formatted(arguments)));
    }

    void failWith(Throwable cause) {
        if (failure == null) {
            String what = cause instanceof AssertionError ? cause.getMessage() : cause.toString();
            failure = new AssertionError(
                    "At %.3f s%s: %s".formatted(now / 1e9, current == null ? "" : " in " + current, what), cause);
        }
    }
}
