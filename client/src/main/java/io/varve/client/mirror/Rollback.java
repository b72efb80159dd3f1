package io.varve.client.mirror;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.async.CallerLoop;
import io.varve.client.core.AsyncFs;
import io.varve.client.core.AsyncTreeRemoval;
import io.varve.client.diff.TreeUpdate;
import io.varve.client.diff.UpdateListener;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.MirrorTarget;
import io.varve.protocol.wire.RemoveTree;
import io.varve.protocol.wire.SetAttributes;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Takes back an unfinished round, or what users did before a directory became a target. It moves no data. */
final class Rollback {
    private static final ByteString SCRATCH = ByteString.copyFromUtf8("mirror-rollback");
    private static final int OWNER_ALL = 0700;

    private final MirrorDirectory live;
    private final VarveFs fs;

    private record Link(Stat directory, ByteString name) {}

    /** From here on, what the unfinished round has saved no longer counts. */
    Rollback(MirrorDirectory live) throws FsException {
        this.live = live;
        fs = live.fs();
        live.step(MirrorStep.newBuilder().setStage(MirrorStep.Stage.getDefaultInstance()));
    }

    /** Makes the live tree equal to the shown snapshot. */
    void toShown(MirrorTarget state) throws FsException {
        if (state.getAdopted()) {
            unlinkSharedFiles();
        }
        live.deleteSnapshot(SCRATCH);
        Stat present = live.takeSnapshot(SCRATCH);
        Stat shown = live.snapshot(state.getShownName());
        RoundDifference difference = new RoundDifference(live, present, shown);
        if (!difference.isEmpty()) {
            TreeUpdate update = TreeUpdate.cloning(fs.async(), present, shown, live.stat(), new UpdateListener() {});
            CallerLoop.run(update.shownAs(live.path())::run);
            difference.check(live, new MirrorMeter(0));
        }
        live.deleteSnapshot(SCRATCH);
    }

    void toEmpty() throws FsException {
        unlock(live.stat());
        DirectoryPage page;
        do {
            page = fs.list(live.handle(), ByteString.EMPTY, false);
            Walk walk = new Walk();
            for (DirectoryEntry entry : page.entries()) {
                RemoveTree tree = RemoveTree.newBuilder()
                        .setTop(AsyncFs.name(live.handle(), entry.name()))
                        .setUnlock(true)
                        .build();
                walk.add(() -> CallerLoop.run(
                        new AsyncTreeRemoval(fs.async(), fs.async().session(), tree)::run));
            }
            walk.finish();
        } while (!page.last());
    }

    /**
     * A file that also has a name outside the tree must not be changed by a round, nor change the target. So its names
     * here are removed, and come back from the snapshot as a file of their own. Finding them reads every directory.
     */
    private void unlinkSharedFiles() throws FsException {
        Map<Long, Integer> linkCounts = new ConcurrentHashMap<>();
        ListMultimap<Long, Link> inside = Multimaps.synchronizedListMultimap(ArrayListMultimap.create());
        Walk listing = new Walk();
        Stat top = live.stat();
        listing.add(() -> findLinks(listing, top, ByteString.EMPTY, linkCounts, inside));
        listing.finish();
        Walk unlinking = new Walk();
        linkCounts.forEach((inode, count) -> {
            if (inside.get(inode).size() < count) {
                inside.get(inode)
                        .forEach(link -> unlinking.add(() -> {
                            unlock(link.directory());
                            fs.unlink(link.directory().handle(), link.name());
                        }));
            }
        });
        unlinking.finish();
    }

    private void findLinks(
            Walk walk, Stat directory, ByteString after, Map<Long, Integer> linkCounts, ListMultimap<Long, Link> inside)
            throws FsException {
        DirectoryPage page = fs.list(directory.handle(), after, true);
        if (!page.last()) {
            ByteString last = page.entries().get(page.entries().size() - 1).name();
            walk.add(() -> findLinks(walk, directory, last, linkCounts, inside));
        }
        for (DirectoryEntry entry : page.entries()) {
            Stat stat = entry.stat();
            if (stat == null) {
                throw FsException.of(Code.EACCES, "%s: Permission denied for a directory below it.", live.path());
            }
            if (stat.isDirectory()) {
                walk.add(() -> findLinks(walk, stat, ByteString.EMPTY, linkCounts, inside));
            } else if (stat.attributes().getLinks() > 1) {
                linkCounts.merge(stat.inode(), stat.attributes().getLinks(), Math::max);
                inside.put(stat.inode(), new Link(directory, entry.name()));
            }
        }
    }

    /** The mode comes back with the rest. */
    private void unlock(Stat directory) throws FsException {
        int mode = directory.attributes().getMode() & Modes.PERMISSIONS;
        if ((mode & OWNER_ALL) != OWNER_ALL) {
            fs.setAttributes(SetAttributes.newBuilder()
                    .setInode(directory.handle())
                    .setMode(mode | OWNER_ALL)
                    .build());
        }
    }
}
