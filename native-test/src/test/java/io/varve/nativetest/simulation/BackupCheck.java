package io.varve.nativetest.simulation;

import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.meta.namespace.ExtentMap;
import io.varve.meta.state.FrozenState;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Inode;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.BackupNote;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.ReadBackup;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;

/** Takes backups under the faults, and checks at the end that one still finds the bytes of the files that have not changed. */
final class BackupCheck {
    private final Simulation sim;
    private final SimCluster cluster;
    private final StoredData data;
    private boolean stopped;
    private Map<Long, File> backedUp = Map.of();

    private record File(long version, List<Extent> extents) {}

    BackupCheck(Simulation sim, SimCluster cluster, StoredData data) {
        this.sim = sim;
        this.cluster = cluster;
        this.data = data;
    }

    void start() {
        sim.after(sim.millisBetween(1000, 90_000), () -> {
            if (!stopped) {
                take();
                start();
            }
        });
    }

    void stop() {
        stopped = true;
    }

    /** Returns what stands in the way, if anything. */
    Optional<String> takeAndRemember() {
        BackupNote.Builder note = newNote();
        if (!succeeds(send(note))) {
            return Optional.of("it cannot begin");
        }
        backedUp = cluster.readState(cluster.leader(), BackupCheck::files);
        return succeeds(send(note.setStored(true))) ? Optional.empty() : Optional.of("it cannot end");
    }

    Optional<String> lostBytes() {
        Map<Long, List<StoredData.Copy>> copies = new TreeMap<>();
        Map<Long, File> now = cluster.readState(cluster.leader(), BackupCheck::files);
        ConversionCheck conversions =
                cluster.readState(cluster.leader(), state -> new ConversionCheck(sim, state, copies));
        copies.putAll(data.copies());
        for (Map.Entry<Long, File> file : backedUp.entrySet()) {
            File present = now.get(file.getKey());
            if (present == null || present.version() != file.getValue().version() || present.equals(file.getValue())) {
                continue;
            }
            sim.count("files moved after a backup");
            for (Extent extent : file.getValue().extents()) {
                long chunk = extent.getChunk();
                RangeSet<Long> bytes = TreeRangeSet.create(
                        Ranges.between(extent.getChunkOffset(), extent.getChunkOffset() + extent.getLength()));
                if (conversions.isConverted(chunk)) {
                    Optional<String> missing = conversions.missing(chunk, bytes, 1);
                    if (missing.isPresent()) {
                        return missing;
                    }
                } else {
                    bytes.removeAll(sim.mayBeLost(chunk));
                    if (!StoredData.heldBy(1, copies.getOrDefault(chunk, List.of()))
                            .enclosesAll(bytes)) {
                        return Optional.of("no server has bytes %s of chunk %x".formatted(bytes, chunk));
                    }
                }
            }
        }
        return Optional.empty();
    }

    private void take() {
        BackupNote.Builder note = newNote();
        send(note)
                .thenRun(() -> sim.after(sim.millisBetween(1, 5000), () -> {
                    if (!stopped) {
                        send(note.setStored(true));
                    }
                }));
    }

    private BackupNote.Builder newNote() {
        return BackupNote.newBuilder().setId(sim.random().nextLong()).setHost("admin");
    }

    private CompletableFuture<MetaReply> send(BackupNote.Builder note) {
        return cluster.askLeader(
                MetaRequest.newBuilder().setReadBackup(ReadBackup.newBuilder().setNote(note)));
    }

    private boolean succeeds(CompletableFuture<?> call) {
        sim.runUntil(call::isDone);
        return !call.isCompletedExceptionally();
    }

    private static Map<Long, File> files(FrozenState state) throws IOException {
        Map<Long, File> files = new TreeMap<>();
        state.inodes().forEach((id, record) -> {
            Inode inode = Inode.parseFrom(Table.unstamp(record));
            if (Modes.isRegular(inode.getMode())) {
                files.put(
                        id,
                        new File(
                                inode.getVersion(),
                                ExtentMap.within(
                                        state.pages(), inode.getContent(), 0, Long.MAX_VALUE, Integer.MAX_VALUE)));
            }
        });
        return files;
    }
}
