package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.client.diff.TreeDifference.Changed;
import io.varve.client.model.Stat;
import io.varve.protocol.wire.UpdateProgress;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Brings the files that are in both trees up to date, in order of their inodes. Nothing in a file shows whether that has
 * happened, since a change may keep its size and times, so the progress is saved now and then.
 */
final class FileUpdates {
    private static final int FILES_PER_SAVE = 256;

    private final Update update;
    private final TargetTree tree;
    private final UpdateProgress.Builder progress;
    private CompletableFuture<Void> saving = Async.done();
    private long unsavedFiles;
    private long unsavedBytes;

    FileUpdates(Update update, TargetTree tree, UpdateProgress resumeFrom) {
        this.update = update;
        this.tree = tree;
        progress = resumeFrom.toBuilder().setDetached(true);
    }

    CompletableFuture<Void> run(List<Changed> files) {
        return update.steps()
                .each(files, this::updateUnlessDone)
                .thenCompose(all -> unsavedFiles == 0 ? Async.done() : save());
    }

    /** @param start the offset up to which an earlier run got */
    CompletableFuture<Void> update(Changed change, Stat target, long start) {
        Node source = change.after();
        return update.steps().run(source, () -> {
            // The ranges would make a mixture of any other file than the one that was compared.
            if (update.clones() && !isStill(change, target)) {
                throw FileCopy.changedMeanwhile();
            }
            boolean rewrites = source.stat().isRegular() && change.contentDiffers();
            boolean restricts = update.clones() && source.stat().isRegular();
            return (rewrites
                            ? FileCopy.withSource(
                                    update,
                                    source,
                                    from -> (restricts
                                                    ? AttributeCopy.restrict(update, change, target)
                                                    : CompletableFuture.completedFuture(target))
                                            .thenCompose(file -> FileCopy.run(
                                                    update, change.before(), source, from, file, start, offset -> {
                                                        progress.putUnfinished(source.id(), offset);
                                                        return save();
                                                    })))
                            // An xattr can give a program capabilities.
                            : restricts && change.xattrs()
                                    ? AttributeCopy.restrict(update, change, target)
                                    : CompletableFuture.completedFuture(target))
                    .thenCompose(filled -> AttributeCopy.run(update, source, filled, change.xattrs()));
        });
    }

    private static boolean isStill(Changed change, Stat target) {
        return target.inode() == change.before().id()
                && target.attributes().getVersion()
                        == change.before().stat().attributes().getVersion();
    }

    private CompletableFuture<Void> updateUnlessDone(Changed change) {
        Node file = change.after();
        if (!update.share().takes(file)
                || (file.id() <= progress.getBegunUpTo() && !progress.containsUnfinished(file.id()))) {
            return Async.done();
        }
        long start = progress.getUnfinishedOrDefault(file.id(), 0);
        progress.setBegunUpTo(Math.max(progress.getBegunUpTo(), file.id())).putUnfinished(file.id(), start);
        return tree.find(file)
                .thenCompose(target -> update(change, target, start))
                .thenCompose(updated -> {
                    progress.removeUnfinished(file.id());
                    update.listener().updated(file);
                    unsavedBytes +=
                            change.contentDiffers() ? file.stat().attributes().getAllocated() : 0;
                    return ++unsavedFiles < FILES_PER_SAVE && unsavedBytes < FileCopy.BYTES_PER_SYNC
                            ? Async.done()
                            : save();
                });
    }

    private CompletableFuture<Void> save() {
        unsavedFiles = 0;
        unsavedBytes = 0;
        saving = saving.thenCompose(
                earlier -> update.waiter().await(update.listener().save(progress.build())));
        return saving;
    }
}
