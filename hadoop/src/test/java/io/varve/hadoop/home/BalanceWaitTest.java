package io.varve.hadoop.home;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import org.junit.jupiter.api.Test;

class BalanceWaitTest {
    @Test
    void onlyServersThatStayCountTowardsWhatMustMove() {
        ClusterStatus status = ClusterStatus.newBuilder()
                .addChunkServers(server(600))
                .addChunkServers(server(600))
                .addChunkServers(server(0))
                .addChunkServers(server(1000).setUp(false))
                .addChunkServers(server(0).setDraining(true))
                .build();

        // The average is 40%, so the empty server must reach 30%.
        assertThat(BalanceWait.bytesToMove(status, 0.1)).isEqualTo(300);
        assertThat(BalanceWait.bytesToMove(status, 0.4)).isZero();
    }

    private static ChunkServerStatus.Builder server(long stored) {
        return ChunkServerStatus.newBuilder().setUp(true).setStoredBytes(stored).setFreeBytes(1000 - stored);
    }
}
