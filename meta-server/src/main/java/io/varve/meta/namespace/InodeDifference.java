package io.varve.meta.namespace;

import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import io.varve.meta.namespace.ComparedTree.HardLink;
import io.varve.meta.state.ChangedInodes;
import io.varve.meta.state.Past;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.ChangedInode;
import io.varve.protocol.wire.DifferencePage;
import io.varve.protocol.wire.DifferencePosition;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Finds the inodes that lie in both of two trees and differ. Every one of them has an old version from between the two
 * times, also if it was changed through a name outside the trees, so only those are looked at.
 */
final class InodeDifference {
    private static final int RESULTS_PER_PAGE = 256;
    private static final int LEAST_LINKS_PER_PAGE = 4096;

    private final ComparedTree before;
    private final ComparedTree after;
    private final DifferencePage.Builder page;

    InodeDifference(ComparedTree before, ComparedTree after, DifferencePage.Builder page) {
        this.before = before;
        this.after = after;
        this.page = page;
    }

    /** Whether a program could tell them apart. Moving bytes to other chunks, and a directory's totals, do not count. */
    static boolean differ(ComparedTree before, Inode old, ComparedTree after, Inode young) {
        return !visible(old).equals(visible(young))
                || old.getParent() != young.getParent()
                || !old.getName().equals(young.getName())
                || MapDifference.differ(before, old.getOtherLinks(), after, young.getOtherLinks())
                || xattrsDiffer(before, old, after, young);
    }

    void fill(ChangedInodes index, DifferencePosition from) {
        Past earlier = before.past.epoch() < after.past.epoch() ? before.past : after.past;
        long end = Math.max(before.past.epoch(), after.past.epoch());
        ChangedInodes.Entry start =
                new ChangedInodes.Entry(Math.max(earlier.epoch(), from.getEpoch()), from.getInode());
        for (ChangedInodes.Entry next = index.ceiling(start.epoch(), start.inode());
                next != null && next.epoch() < end;
                next = index.ceiling(next.epoch(), next.inode() + 1)) {
            ByteString resumeAt = ByteString.EMPTY;
            if (!isFull()) {
                before.countWork();
                // An inode that changed in several epochs is reported at the first of them.
                resumeAt = earlier.lastEpochOf(next.inode()) == next.epoch()
                        ? compare(next.inode(), next.equals(start) ? from.getKey() : ByteString.EMPTY)
                        : null;
            }
            if (resumeAt != null) {
                page.getNextBuilder()
                        .setEpoch(next.epoch())
                        .setInode(next.inode())
                        .setKey(resumeAt);
                return;
            }
        }
    }

    /** Reports the inode's names after the key. Returns the key of the last one looked at, or null if there are no more. */
    private @Nullable ByteString compare(long id, ByteString afterKey) {
        Inode old = before.past.find(id);
        Inode young = after.past.find(id);
        if (old == null || young == null) {
            return null;
        }
        HardLink oldName = id == before.top ? null : before.firstLinkInside(old);
        if ((oldName == null && id != before.top) || !differ(before, old, after, young)) {
            return null;
        }
        ChangedInode.Builder change = ChangedInode.newBuilder().setXattrs(xattrsDiffer(before, old, after, young));
        if (oldName == null) {
            page.addInodes(change.setBefore(before.placeTop()).setAfter(after.placeTop()));
            return null;
        }
        // However long the search for its old name was, a page gets at least as far, so that the whole is not
        // quadratic.
        int workLimit = after.work() + Math.max(LEAST_LINKS_PER_PAGE, before.work());
        List<HardLink> names = new ArrayList<>();
        HardLink last = after.findLink(young, afterKey, link -> {
            if (after.holds(link.directory())) {
                names.add(link);
            }
            return after.work() >= workLimit || names.size() == RESULTS_PER_PAGE;
        });
        boolean lastIsShown = false;
        for (HardLink name : names) {
            try {
                page.addInodes(change.setBefore(before.place(before.holds(name, id) ? name : oldName, id, old))
                        .setAfter(after.place(name, id, young)));
                lastIsShown = name.equals(last);
            } catch (FsException e) {
                // Passing over the change in silence would let a copy of the tree pass for exact.
                if (!page.getRefusalsList().contains(e.failure())) {
                    page.addRefusals(e.failure());
                }
            }
        }
        // A name that the caller has not been shown must not reach them in the position, which then passes its
        // directory.
        return last == null
                ? null
                : lastIsShown || last.key().size() == 1
                        ? last.key()
                        : ByteString.copyFrom(Longs.toByteArray(last.directory() + 1));
    }

    private boolean isFull() {
        return page.getInodesCount() + page.getRefusalsCount() >= RESULTS_PER_PAGE
                || ComparedTree.areSpent(before, after);
    }

    private static boolean xattrsDiffer(ComparedTree before, Inode old, ComparedTree after, Inode young) {
        return !old.getAccessAcl().equals(young.getAccessAcl())
                || !old.getDefaultAcl().equals(young.getDefaultAcl())
                || MapDifference.differ(before, old.getXattrs(), after, young.getXattrs());
    }

    /** The survey changes a file's replication as its policy says, and lease recovery its generation. */
    private static Attributes visible(Inode inode) {
        return Replies.attributes(0, inode).toBuilder()
                .clearReplication()
                .clearGeneration()
                .build();
    }
}
