package io.varve.chunk.server;

import io.varve.chunk.disk.Disks;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.HeartbeatReply;
import java.util.Map;
import java.util.TreeMap;

/** The part of the heartbeats that brings the encryption keys, and says how far the files have been rewritten. */
final class KeyReports {
    private final Disks disks;
    private volatile long named = Keys.PLAIN;

    KeyReports(Disks disks) {
        this.disks = disks;
    }

    /** No file is begun under an older key once a key is named, so a count of zero for those is final. */
    void addTo(Heartbeat.Builder beat) {
        beat.setKey(named);
        Map<Long, Long> files = new TreeMap<>();
        disks.inService()
                .forEach(disk -> disk.keys().filesByKey().forEach((key, count) -> files.merge(key, count, Long::sum)));
        if (beat.getKey() != Keys.PLAIN || files.keySet().stream().anyMatch(key -> key != Keys.PLAIN)) {
            beat.putAllFilesByKey(files);
        }
    }

    void learn(HeartbeatReply reply) {
        disks.inService().forEach(disk -> disk.keys().learn(reply.getKey(), reply.getChunkKeysList()));
        named = reply.getKey();
    }
}
