package io.varve.web.cluster;

import io.varve.protocol.daemon.MetricValues;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.MetaServerStatus;
import io.varve.protocol.wire.Metrics;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What the cluster did between two of the leader's reports. Rates are per second; a latency is null if nothing was timed. */
public record Sample(
        long millis,
        double written,
        double read,
        double repaired,
        double changes,
        double questions,
        @Nullable Double changeMedianMs,
        @Nullable Double changeP99Ms,
        @Nullable Double syncMedianMs,
        @Nullable Double syncP99Ms) {

    /** A server's metrics at two times. */
    private record Span(Metrics before, Metrics after, double fallbackSeconds) {
        /** The growth per second. It is zero across a restart, which resets the counters. */
        double rate(String name) {
            // A chunk server's metrics arrive with its heartbeats, so the interval is taken from its own clock.
            double seconds =
                    after.containsValues(MetricValues.CLOCK) ? growth(MetricValues.CLOCK) / 1000 : fallbackSeconds;
            return seconds > 0 ? Math.max(0, growth(name)) / seconds : 0;
        }

        Stream<Double> latency(String timer, String figure) {
            return growth(timer + ".count") > 0
                    ? Stream.of(after.getValuesOrDefault(timer + "." + figure, 0))
                    : Stream.of();
        }

        private double growth(String name) {
            return before.containsValues(name) ? after.getValuesOrDefault(name, 0) - before.getValuesOrThrow(name) : 0;
        }
    }

    static Sample between(ClusterStatus before, ClusterStatus after, long millis, double seconds) {
        Map<Long, Metrics> earlier = new HashMap<>();
        before.getChunkServersList()
                .forEach(server -> earlier.put(server.getServer().getId(), server.getMetrics()));
        List<Span> servers = after.getChunkServersList().stream()
                .map(server -> new Span(
                        earlier.getOrDefault(server.getServer().getId(), Metrics.getDefaultInstance()),
                        server.getMetrics(),
                        seconds))
                .toList();
        // Counters of different leaders cannot be subtracted.
        List<Span> leader = leaderOf(before).equals(leaderOf(after))
                ? List.of(new Span(before.getMetrics(), after.getMetrics(), seconds))
                : List.of();
        return new Sample(
                millis,
                total(servers, "chunk.appended_bytes"),
                total(servers, "chunk.read_bytes"),
                total(servers, "chunk.fetched_bytes"),
                total(leader, "meta.changes.count"),
                total(leader, "meta.questions"),
                worst(leader, "meta.changes", "median_ms"),
                worst(leader, "meta.changes", "p99_ms"),
                worst(servers, "chunk.sync", "median_ms"),
                worst(servers, "chunk.sync", "p99_ms"));
    }

    private static List<MetaServerStatus> leaderOf(ClusterStatus status) {
        return status.getMetaServersList().stream()
                .filter(MetaServerStatus::getLeader)
                .toList();
    }

    private static double total(List<Span> spans, String name) {
        return spans.stream().mapToDouble(span -> span.rate(name)).sum();
    }

    private static @Nullable Double worst(List<Span> spans, String timer, String figure) {
        return spans.stream()
                .flatMap(span -> span.latency(timer, figure))
                .max(Double::compare)
                .orElse(null);
    }
}
