package io.varve.fuse.core;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The directories that are open. */
public final class Listings {
    private final long root;
    private final HandleTable<Listing> table = new HandleTable<>();
    private final @Nullable ListingOffsets offsets;

    Listings(long root, @Nullable ListingOffsets offsets) {
        this.offsets = offsets;
        this.root = root;
    }

    public long open(Stat directory) {
        long parent = directory.inode() == root ? root : directory.attributes().getParent();
        return table.add(id -> new Listing(directory.handle(), parent, offsets));
    }

    /** Offers entries from a position to the sink until it is full. It offers none only at the end of the directory. */
    public void read(Call call, long id, long position, boolean withAttributes, Listing.Sink sink) throws FsException {
        Listing listing = table.get(id);
        Handle directory = listing.directory();
        VarveFs fs = InodeNumbers.isSnapshotList(directory.getInode()) ? call.exactFs() : call.fs();
        listing.read(
                position,
                withAttributes,
                after -> page(fs, directory, after, withAttributes),
                // The page may be from an earlier call, so attributes come from the cache, which is current and
                // includes local changes.
                (entry, next) -> sink.add(withAttributes ? refreshed(fs, directory, entry) : entry, next));
    }

    public void sync(Call call, long id) throws FsException {
        call.fs().syncDirectory(table.get(id).directory());
    }

    public void release(long id) throws FsException {
        table.remove(id);
    }

    private static DirectoryEntry refreshed(VarveFs fs, Handle directory, DirectoryEntry entry) {
        Stat now = Listing.isDot(entry) ? null : fs.findCached(directory, entry.name());
        return now == null || now.inode() != entry.inode()
                ? entry
                : new DirectoryEntry(entry.name(), entry.inode(), entry.type(), now);
    }

    private static DirectoryPage page(VarveFs fs, Handle directory, ByteString after, boolean withAttributes)
            throws FsException {
        try {
            return fs.list(directory, after, withAttributes);
        } catch (FsException e) {
            if (e.code() != Code.ESTALE) {
                throw e;
            }
            // The directory has been removed, so it must have been empty.
            return new DirectoryPage(List.of(), true);
        }
    }
}
