package io.varve.web.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.protocol.daemon.MetricValues;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Metrics;
import io.varve.protocol.wire.Server;
import org.junit.jupiter.api.Test;

class SampleTest {
    @Test
    void aRateFollowsTheServersOwnClockAndARestartCountsAsNothing() {
        ClusterStatus before = ClusterStatus.newBuilder()
                .addChunkServers(server(1, 1000, 100))
                .addChunkServers(server(2, 1000, 9000))
                .build();
        ClusterStatus after = ClusterStatus.newBuilder()
                .addChunkServers(server(1, 4000, 700))
                .addChunkServers(server(2, 3000, 10))
                .addChunkServers(server(3, 3000, 5000))
                .build();

        Sample sample = Sample.between(before, after, 0, 2);

        assertThat(sample.written()).isEqualTo(200);
        assertThat(sample.syncP99Ms()).isNull();
    }

    private static ChunkServerStatus.Builder server(long id, double clockMillis, double appended) {
        return ChunkServerStatus.newBuilder()
                .setServer(Server.newBuilder().setId(id))
                .setMetrics(Metrics.newBuilder()
                        .putValues(MetricValues.CLOCK, clockMillis)
                        .putValues("chunk.appended_bytes", appended));
    }
}
