package io.varve.client.diff;

import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFs;
import io.varve.client.core.AsyncTreeRemoval;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.RemoveTree;
import io.varve.protocol.wire.SetAttributes;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * What the parts of one run of an update share.
 *
 * @param clones the source is a snapshot in the target's own cluster
 * @param madeDirectories by this run, if it clones
 * @param resumed an earlier run may have made some of the new names
 */
record Update(
        Waiter waiter,
        AsyncFs source,
        TreeDifference difference,
        AsyncFs target,
        boolean clones,
        boolean resumed,
        Share share,
        UpdateListener listener,
        Steps steps,
        SurvivingLinks survivors,
        Set<Long> madeDirectories) {

    CompletableFuture<Optional<Stat>> find(Stat directory, ByteString name) {
        return target.find(waiter, directory.handle(), name);
    }

    CompletableFuture<Optional<Stat>> findFromEarlierRun(Stat directory, ByteString name) {
        return resumed ? find(directory, name) : CompletableFuture.completedFuture(Optional.empty());
    }

    CompletableFuture<Stat> lookUp(Stat directory, ByteString name) {
        return find(directory, name)
                .thenCompose(Async.checked(found -> CompletableFuture.completedFuture(
                        found.orElseThrow(() -> FsException.of(Code.ENOENT, "No such file or directory.")))));
    }

    /**
     * Others can change a tree that is being restored. A directory that they have put in the place of the one that was
     * compared must get none of its files or attributes.
     */
    CompletableFuture<Stat> requireExpected(Stat directory, long id) {
        return !clones || directory.inode() == id || madeDirectories.contains(directory.inode())
                ? CompletableFuture.completedFuture(directory)
                : CompletableFuture.failedFuture(FileCopy.changedMeanwhile());
    }

    /** Makes a directory that only the caller can enter, unless this update has made it already. */
    CompletableFuture<Stat> directory(Stat parent, ByteString name) {
        return target.make(waiter, parent.handle(), name, Modes.DIRECTORY | 0700, 0, 0)
                .thenApply(made -> {
                    if (clones) {
                        madeDirectories.add(made.inode());
                    }
                    return made;
                })
                .exceptionallyCompose(Async.recovering(failure -> {
                    if (failure.code() != Code.EEXIST) {
                        throw failure;
                    }
                    return lookUp(parent, name)
                            .thenCompose(found -> found.isDirectory()
                                    ? requireExpected(found, 0)
                                    : CompletableFuture.failedFuture(failure));
                }))
                .thenCompose(this::makeWritable);
    }

    CompletableFuture<Void> remove(Stat directory, ByteString name, boolean isDirectory) {
        RemoveTree tree = RemoveTree.newBuilder()
                .setTop(AsyncFs.name(directory.handle(), name))
                .setUnlock(true)
                .build();
        return ignoring(
                Code.ENOENT,
                isDirectory
                        ? new AsyncTreeRemoval(target, target.session(), tree).run(waiter)
                        : target.remove(waiter, directory.handle(), name, false));
    }

    /** Gives the owner the permissions that changing it takes. If the caller is not the owner, it stays as it is. */
    CompletableFuture<Stat> makeWritable(Stat inode) {
        int mode = inode.attributes().getMode();
        int wanted = mode | (inode.isDirectory() ? 0700 : 0600);
        return wanted == mode
                ? CompletableFuture.completedFuture(inode)
                : set(inode, SetAttributes.newBuilder().setMode(wanted & Modes.PERMISSIONS))
                        .exceptionallyCompose(Async.recovering(failure -> {
                            if (failure.code() != Code.EPERM) {
                                throw failure;
                            }
                            return CompletableFuture.completedFuture(inode);
                        }));
    }

    /** Sends nothing if there is nothing to set. */
    CompletableFuture<Stat> set(Stat inode, SetAttributes.Builder change) {
        return change.build().equals(SetAttributes.getDefaultInstance())
                ? CompletableFuture.completedFuture(inode)
                : send(inode, change);
    }

    /** In a restore it fails if a file has been written since the given attributes, so another's bytes never get its mode. */
    CompletableFuture<Stat> send(Stat inode, SetAttributes.Builder change) {
        if (clones && inode.isRegular()) {
            change.setIfVersion(inode.attributes().getVersion());
        }
        return target.setAttributes(waiter, change.setInode(inode.handle()).build());
    }

    /** The inode's present attributes. In a restore, a file must still have this version. */
    CompletableFuture<Stat> refresh(Stat inode, long version) {
        return target.stat(waiter, inode.handle())
                .thenCompose(present ->
                        clones && present.isRegular() && present.attributes().getVersion() != version
                                ? CompletableFuture.failedFuture(FileCopy.changedMeanwhile())
                                : CompletableFuture.completedFuture(present));
    }

    static CompletableFuture<Void> ignoring(Code code, CompletableFuture<?> call) {
        return call.<Void>thenApply(result -> null).exceptionallyCompose(Async.recovering(failure -> {
            if (failure.code() != code) {
                throw failure;
            }
            return Async.done();
        }));
    }
}
