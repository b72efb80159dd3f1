package io.varve.meta.state;

import io.varve.meta.store.PagedMap;
import io.varve.meta.store.Pages;
import io.varve.meta.store.Records;
import io.varve.meta.stored.Backup;
import io.varve.meta.stored.Superblock;
import io.varve.protocol.wire.BackupNote;
import io.varve.protocol.wire.Extent;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * The backups that must stay able to read every file that has not changed since. A backup names the places where bytes
 * lay when it was taken, so the ranges that defragmenting and repacking vacate stay live for as long as it is listed here.
 */
public final class BackupTable {
    private static final byte[] NO_VALUE = {};

    private final Pages pages;
    private final Lineage lineage;
    private final Runnable onGarbage;
    private final List<Backup> backups;
    private long lastMillis;

    BackupTable(Pages pages, Lineage lineage, Superblock block, Runnable onGarbage) {
        this.pages = pages;
        this.lineage = lineage;
        this.onGarbage = onGarbage;
        backups = new ArrayList<>(block.getBackupsList());
        lastMillis = block.getLastBackupMillis();
    }

    /** Oldest first. */
    public List<Backup> all() {
        return List.copyOf(backups);
    }

    /** Those for whose backups some bytes are kept. */
    public List<String> keepingHosts() {
        return backups.stream()
                .filter(each -> !each.getVacated().isEmpty())
                .map(each -> each.getNote().getHost())
                .distinct()
                .toList();
    }

    /** When the newest stored backup was begun, or zero. */
    public long lastMillis() {
        return lastMillis;
    }

    /** A note may come twice. A backup that is stored replaces the earlier ones of its host. */
    public void note(BackupNote note, long nowMillis) {
        int index =
                backups.stream().map(each -> each.getNote().getId()).toList().indexOf(note.getId());
        if (note.getAbandoned()) {
            forgetIf(each -> note.getId() == 0
                    ? each.getNote().getHost().equals(note.getHost())
                    : each.getNote().getId() == note.getId());
        } else if (index < 0 && !note.getStored()) {
            backups.add(
                    Backup.newBuilder().setNote(note).setBegunMillis(nowMillis).build());
        } else if (index >= 0 && note.getStored()) {
            backups.set(index, stored(backups.get(index)));
            List<Backup> earlier = List.copyOf(backups.subList(0, index));
            forgetIf(each -> earlier.contains(each) && each.getNote().getHost().equals(note.getHost()));
        }
    }

    /** A file has been moved out of this extent. */
    public void vacated(Extent extent) {
        for (int i = 0; i < backups.size(); i++) {
            Backup backup = backups.get(i);
            if (!backup.getNote().getStored() || !lineage.isIssuedAfter(extent.getChunk(), backup.getLastChunk())) {
                byte[] key = ByteBuffer.allocate(3 * Long.BYTES)
                        .putLong(extent.getChunk())
                        .putLong(extent.getChunkOffset())
                        .putLong(extent.getLength())
                        .array();
                backups.set(
                        i,
                        backup.toBuilder()
                                .setVacated(PagedMap.put(pages, backup.getVacated(), key, NO_VALUE))
                                .build());
            }
        }
    }

    public static void forEachVacated(Records pages, Backup backup, Consumer<Extent> visitor) {
        PagedMap.scan(pages, backup.getVacated(), NO_VALUE, entry -> {
            ByteBuffer key = ByteBuffer.wrap(entry.key());
            visitor.accept(Extent.newBuilder()
                    .setChunk(key.getLong())
                    .setChunkOffset(key.getLong())
                    .setLength(key.getLong())
                    .build());
            return true;
        });
    }

    /** For a backup that is being restored. It lists itself as not stored yet, and what it kept for others may have been freed. */
    public void restored() {
        backups.forEach(backup -> PagedMap.destroy(pages, backup.getVacated()));
        backups.replaceAll(backup -> stored(backup.toBuilder().clearVacated().build()));
    }

    void save(Superblock.Builder block) {
        block.addAllBackups(backups).setLastBackupMillis(lastMillis);
    }

    private Backup stored(Backup backup) {
        lastMillis = Math.max(lastMillis, backup.getBegunMillis());
        return backup.toBuilder()
                .setNote(backup.getNote().toBuilder().setStored(true))
                .setLastChunk(lineage.lastChunkId())
                .build();
    }

    private void forgetIf(Predicate<Backup> which) {
        List<Backup> forgotten = backups.stream().filter(which).toList();
        forgotten.forEach(backup -> PagedMap.destroy(pages, backup.getVacated()));
        backups.removeAll(forgotten);
        onGarbage.run();
    }
}
