package io.varve.chunk.store;

import io.varve.chunk.disk.Disk;
import io.varve.chunk.format.ChunkFile;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.StandardCopyOption;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The only code that shortens, renames or deletes a copy. Each change needs an open {@link LeaderSession}, and is durable. */
public final class CopyChanges {
    private final ChunkStore store;
    private final Catalog catalog;
    private final DamageReports reports;

    public CopyChanges(ChunkStore store) {
        this.store = store;
        catalog = store.catalog();
        reports = store.reports();
    }

    /** A copy that is already sealed, at this length or a greater one, is left as it is. */
    public StoredCopy seal(LeaderSession session, long chunk, long length) throws FsException {
        return catalog.locked(chunk, () -> {
            StoredCopy copy = catalog.require(chunk);
            if (!copy.isSealed()) {
                session.change(copy.disk(), () -> sealOpen(copy, length));
            } else if (copy.sealedLength() < length) {
                throw damaged(copy, "it is sealed at " + copy.sealedLength() + " bytes, not " + length);
            }
            return copy;
        });
    }

    public void drop(LeaderSession session, long chunk) throws FsException {
        catalog.locked(chunk, () -> {
            for (StoredCopy copy : catalog.filesOf(chunk)) {
                session.change(copy.disk(), () -> {
                    store.stopAppends(copy);
                    Files.deleteIfExists(copy.path());
                    forget(copy);
                    catalog.remove(copy);
                    syncNamesOrFail(copy.disk());
                    copy.disk().measure();
                });
            }
            return chunk;
        });
    }

    /**
     * Makes the draft the chunk's copy, and deletes the old one once that is durable.
     *
     * @param original the copy that the draft was made from, if it must still be the current one
     */
    public void install(LeaderSession session, Draft draft, long length, @Nullable StoredCopy original)
            throws FsException {
        long fileBytes = draft.finish(length);
        long chunk = draft.chunk();
        Disk disk = draft.disk();
        catalog.locked(chunk, () -> {
            if (original != null && catalog.require(chunk) != original) {
                throw FsException.of(
                        Code.EAGAIN, "The copy of chunk %016x was replaced while it was rewritten.", chunk);
            }
            if (!disk.isInService()) {
                throw FsException.of(Code.EIO, "%s", disk.failure().join());
            }
            StoredCopy made = new StoredCopy(chunk, disk, length, draft.key());
            session.change(disk, () -> replace(draft, made, fileBytes));
            return made;
        });
    }

    private void replace(Draft draft, StoredCopy made, long fileBytes) throws IOException {
        List<StoredCopy> old = catalog.filesOf(made.chunk());
        for (StoredCopy copy : old) {
            store.stopAppends(copy);
        }
        Files.move(draft.path(), made.path(), StandardCopyOption.ATOMIC_MOVE);
        syncNamesOrFail(made.disk());
        made.resize(fileBytes);
        made.disk().keys().addFile(draft.key());
        catalog.put(made);
        for (StoredCopy copy : old) {
            catalog.remove(copy);
            try {
                if (!copy.path().equals(made.path())) {
                    Files.deleteIfExists(copy.path());
                }
                forget(copy);
                if (copy.isDamaged() || !copy.path().equals(made.path())) {
                    copy.disk().syncNames();
                }
                copy.disk().measure();
            } catch (IOException e) {
                copy.disk().fail("a copy that was replaced cannot be deleted (" + e.getMessage() + ")");
            }
        }
        Damage damage = draft.damage();
        if (damage.getBadCount() == 0) {
            reports.withdraw(made.chunk());
        } else {
            // After the old copy has gone, since that takes the chunk's flag with it.
            made.worsen(StoredCopy.Health.DAMAGED, "It lacks bytes that its sources lacked.");
            made.setKnownDamage(damage);
        }
    }

    private void sealOpen(StoredCopy copy, long length) throws IOException {
        store.stopAppends(copy);
        try (OpenCopy open = store.open(copy.chunk())) {
            ChunkFile file = open.file();
            if (copy.isPoisoned() || (file.isFlawed() && length > 0)) {
                throw damaged(copy, copy.isPoisoned() ? "a sync of it has failed" : "its header is unsound");
            }
            try {
                file.requireFrames(length);
            } catch (FsException e) {
                throw damaged(copy, "it does not hold all of the first " + length + " bytes");
            }
            try {
                copy.resize(file.finish(length));
                try {
                    copy.disk().sync(file);
                } catch (IOException e) {
                    throw reports.syncFailed(copy, e);
                }
                Files.move(copy.path(), copy.pathIfSealedAt(length), StandardCopyOption.ATOMIC_MOVE);
                copy.sealedAt(length);
            } finally {
                store.uncache(copy);
            }
            syncNamesOrFail(copy.disk());
        } catch (NoSuchFileException e) {
            store.noticeIfVanished(copy);
            throw Catalog.absent(copy.chunk());
        }
    }

    private void forget(StoredCopy copy) throws IOException {
        store.uncache(copy);
        copy.retire();
    }

    /** A repeated order would find the change made and call it durable, so a disk that cannot sync it has to go. */
    private static void syncNamesOrFail(Disk disk) throws IOException {
        try {
            disk.syncNames();
        } catch (IOException e) {
            disk.fail("a sync of its folder failed (" + e.getMessage() + ")");
            throw e;
        }
    }

    private FsException damaged(StoredCopy copy, String cause) {
        FsException failure =
                FsException.of(Code.CHUNK_DAMAGED, "The copy of chunk %016x is damaged: %s.", copy.chunk(), cause);
        reports.damaged(copy, failure);
        return failure;
    }
}
