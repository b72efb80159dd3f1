package io.varve.client.check;

import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Visits what is in a tree and, if asked, in its snapshots. It goes by handle and a page at a time, so any depth and
 * concurrent changes are safe.
 */
final class TreeWalk {
    private TreeWalk() {}

    interface Visitor {
        void entry(Place place, Stat stat) throws IOException;

        /** A directory that may not be listed or searched. */
        void denied(Place place) throws IOException;
    }

    /** A name and a link to its parent. A full path for each entry would take memory quadratic in the tree's depth. */
    static final class Place {
        private final @Nullable Place parent;
        private final List<ByteString> names;

        private Place(@Nullable Place parent, List<ByteString> names) {
            this.parent = parent;
            this.names = names;
        }

        ClusterPath path() {
            List<ByteString> upwards = new ArrayList<>();
            for (Place place = this; place != null; place = place.parent) {
                upwards.addAll(Lists.reverse(place.names));
            }
            return new ClusterPath(Lists.reverse(upwards));
        }
    }

    private static final class Listing {
        final Place place;
        final Handle directory;
        final Deque<DirectoryEntry> page = new ArrayDeque<>(1);
        ByteString after = ByteString.EMPTY;
        boolean last;

        Listing(Place place, Handle directory) {
            this.place = place;
            this.directory = directory;
        }
    }

    static void walk(VarveFs fs, ClusterPath top, Stat stat, boolean withSnapshots, Visitor visitor)
            throws IOException {
        Deque<Listing> open = new ArrayDeque<>();
        visit(fs, new Place(null, top.names()), stat, withSnapshots, open, visitor);
        while (!open.isEmpty()) {
            Listing listing = open.getLast();
            DirectoryEntry entry = listing.page.poll();
            if (entry == null) {
                if (listing.last || !readPage(fs, listing, visitor)) {
                    open.removeLast();
                }
            } else if (entry.stat() == null) {
                visitor.denied(open.removeLast().place);
            } else {
                listing.after = entry.name();
                visit(fs, new Place(listing.place, List.of(entry.name())), entry.stat(), withSnapshots, open, visitor);
            }
        }
    }

    private static void visit(
            VarveFs fs, Place place, Stat stat, boolean withSnapshots, Deque<Listing> open, Visitor visitor)
            throws IOException {
        if (stat.isDirectory()) {
            Stat snapshots = withSnapshots ? snapshotsOf(fs, stat) : null;
            if (snapshots != null) {
                open.add(new Listing(new Place(place, List.of(InodeNumbers.SNAPSHOT_LIST_NAME)), snapshots.handle()));
            }
            open.add(new Listing(place, stat.handle()));
        }
        visitor.entry(place, stat);
    }

    /** Looks up .snapshot, which listings omit. EACCES is ignored here, and reported when the directory is listed. */
    private static @Nullable Stat snapshotsOf(VarveFs fs, Stat directory) throws FsException {
        try {
            Stat found = directory.attributes().getReadOnly()
                    ? null
                    : fs.find(directory.handle(), InodeNumbers.SNAPSHOT_LIST_NAME);
            return found != null && InodeNumbers.isSnapshotList(found.inode()) ? found : null;
        } catch (FsException e) {
            if (e.code() == Code.EACCES || e.code() == Code.ESTALE) {
                return null;
            }
            throw e;
        }
    }

    private static boolean readPage(VarveFs fs, Listing listing, Visitor visitor) throws IOException {
        try {
            DirectoryPage page = fs.list(listing.directory, listing.after, true);
            listing.page.addAll(page.entries());
            listing.last = page.last();
            return true;
        } catch (FsException e) {
            switch (e.code()) {
                case EACCES -> visitor.denied(listing.place);
                case ENOENT, ESTALE -> {}
                default -> throw e;
            }
            return false;
        }
    }
}
