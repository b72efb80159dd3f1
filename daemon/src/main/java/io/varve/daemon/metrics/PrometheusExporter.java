package io.varve.daemon.metrics;

import com.codahale.metrics.MetricRegistry;
import com.sun.management.UnixOperatingSystemMXBean;
import io.prometheus.metrics.config.EscapingScheme;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.instrumentation.dropwizard.DropwizardExports;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import io.varve.protocol.daemon.Daemon;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.List;

/** A daemon's Dropwizard metrics, and a few of its process, in Prometheus's text format. */
final class PrometheusExporter {
    private final MetricRegistry all = new MetricRegistry();

    PrometheusExporter(Daemon daemon) {
        all.register("varve", daemon.metrics());
        all.registerGauge("varve.healthy", () -> daemon.trouble().isEmpty() ? 1 : 0);
        Runtime runtime = Runtime.getRuntime();
        all.registerGauge("varve.jvm.heap_bytes", () -> runtime.totalMemory() - runtime.freeMemory());
        all.registerGauge("varve.jvm.max_heap_bytes", runtime::maxMemory);
        all.registerGauge(
                "process.start_time_seconds",
                () -> ManagementFactory.getRuntimeMXBean().getStartTime() / 1000);
        if (ManagementFactory.getOperatingSystemMXBean() instanceof UnixOperatingSystemMXBean system) {
            all.registerGauge("process.open_fds", system::getOpenFileDescriptorCount);
            all.registerGauge("process.max_fds", system::getMaxFileDescriptorCount);
        }
    }

    byte[] text(List<MetricSnapshot> more) throws IOException {
        MetricSnapshots.Builder snapshots = MetricSnapshots.builder();
        new DropwizardExports(all).collect().forEach(snapshots::metricSnapshot);
        more.forEach(snapshots::metricSnapshot);
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        PrometheusTextFormatWriter.create().write(text, snapshots.build(), EscapingScheme.UNDERSCORE_ESCAPING);
        return text.toByteArray();
    }
}
