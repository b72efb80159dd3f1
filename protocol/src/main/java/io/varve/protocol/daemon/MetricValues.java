package io.varve.protocol.daemon;

import com.codahale.metrics.MetricRegistry;
import io.varve.protocol.wire.Metrics;

/** Flattens a daemon's Dropwizard registry for the wire. */
public final class MetricValues {
    /** The time on the sender's clock. */
    public static final String CLOCK = "jvm.clock_millis";

    private static final double NANOS_PER_MILLI = 1e6;

    private MetricValues() {}

    public static Metrics of(MetricRegistry registry) {
        Metrics.Builder out = Metrics.newBuilder();
        registry.getCounters().forEach((name, counter) -> out.putValues(name, (double) counter.getCount()));
        registry.getMeters().forEach((name, meter) -> out.putValues(name, (double) meter.getCount()));
        registry.getHistograms()
                .forEach((name, histogram) ->
                        out.putValues(name + ".mean", histogram.getSnapshot().getMean()));
        registry.getTimers().forEach((name, timer) -> {
            var snapshot = timer.getSnapshot();
            out.putValues(name + ".count", (double) timer.getCount());
            out.putValues(name + ".median_ms", snapshot.getMedian() / NANOS_PER_MILLI);
            out.putValues(name + ".p99_ms", snapshot.get99thPercentile() / NANOS_PER_MILLI);
        });
        registry.getGauges().forEach((name, gauge) -> {
            if (gauge.getValue() instanceof Number number) {
                out.putValues(name, number.doubleValue());
            }
        });
        Runtime runtime = Runtime.getRuntime();
        return out.putValues("jvm.heap_bytes", (double) (runtime.totalMemory() - runtime.freeMemory()))
                .putValues(CLOCK, (double) System.currentTimeMillis())
                .build();
    }
}
