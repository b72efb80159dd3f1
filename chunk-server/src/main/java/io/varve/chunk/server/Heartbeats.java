package io.varve.chunk.server;

import com.codahale.metrics.MetricRegistry;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Disks;
import io.varve.chunk.store.DamageReports;
import io.varve.chunk.upkeep.SavedHistoryMark;
import io.varve.protocol.daemon.MetricValues;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.HeartbeatReply;
import io.varve.protocol.wire.HistoryMark;
import io.varve.protocol.wire.Server;

/** What the server tells the leader, and what it keeps from the replies. None of it waits for a disk. */
record Heartbeats(
        Server self,
        Disks disks,
        DamageReports reports,
        SavedHistoryMark mark,
        TokenGate tokens,
        KeyReports keys,
        MetricRegistry metrics) {
    Heartbeat next() {
        Heartbeat.Builder beat = Heartbeat.newBuilder()
                .setServer(self)
                .setSoftware(FeatureLevel.OWN)
                .setKeyRevision(tokens.keyRevision())
                .setCapacityBytes(disks.total(Disk::capacityBytes))
                .setFreeBytes(disks.total(Disk::freeBytes))
                .setStoredBytes(
                        disks.inService().stream().mapToLong(Disk::storedBytes).sum())
                .addAllTiers(disks.tiers())
                .setVolumes(disks.volumes())
                .addAllDamaged(reports.pending())
                .addAllFailedDisks(disks.failures())
                .setMetrics(MetricValues.of(metrics));
        disks.roomiest()
                .ifPresent(disk -> beat.setFreeWithReserveBytes(Math.max(0, disk.freeBytesWithReserve()))
                        .setReserveBytes(disk.reserveBytes()));
        keys.addTo(beat);
        HistoryMark known = mark.get();
        return (known == null ? beat : beat.setMark(known)).build();
    }

    void answered(Heartbeat beat, HeartbeatReply reply) {
        beat.getDamagedList().forEach(reports::withdraw);
        if (reply.hasMark()) {
            mark.set(reply.getMark());
        }
        // First, since appends are taken as soon as tokens can be checked.
        keys.learn(reply);
        tokens.learn(reply);
    }
}
