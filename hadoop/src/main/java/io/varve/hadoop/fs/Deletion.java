package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.Stat;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Rename;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import org.apache.hadoop.fs.PathIsNotEmptyDirectoryException;
import org.apache.hadoop.fs.permission.FsAction;

/**
 * Deletes as HDFS does: a tree is checked first, so that a refusal removes nothing, and then vanishes in one step, by
 * a rename, before it is taken apart.
 */
final class Deletion {
    /** Side by side, removals share log entries. Each caller queues a limited number. */
    private static final ExecutorService UNLINKERS = Threads.pool("varve-delete", 16);
    /** Each further try means that a call that was already under way has put something into the tree. */
    private static final int TRIES = 10;

    private final VarveFiles files;
    private final VarveFs fs;
    private final Rights rights;

    private record Directory(Handle parent, ByteString name, Handle handle, int tried) {}

    private record Unchecked(ClusterPath path, Stat stat) {}

    Deletion(VarveFiles files, Caller caller) {
        this.files = files;
        fs = files.fs();
        rights = new Rights(fs, caller);
    }

    /** False if there is nothing of that name, and for the root. */
    boolean delete(ClusterPath path, boolean recursive) throws IOException {
        Stat parent = Lookups.find(files, path.parent());
        if (parent == null || !parent.isDirectory()) {
            return false;
        }
        try {
            Stat stat = path.isRoot() ? parent : fs.find(parent.handle(), path.name());
            if (stat == null) {
                return false;
            }
            if (!stat.isDirectory()) {
                fs.unlink(parent.handle(), path.name());
                return true;
            }
            if (!recursive && hasVisibleEntries(stat.handle())) {
                throw new PathIsNotEmptyDirectoryException(path.toString());
            }
            if (!path.isRoot() && (stat.size() > 0 || !removeIfEmpty(parent.handle(), path.name()))) {
                deleteFilled(parent.handle(), path, stat, recursive);
            }
            return !path.isRoot();
        } catch (FsException e) {
            if (e.code() == Code.ENOENT || e.code() == Code.ESTALE) {
                return false;
            }
            throw e;
        }
    }

    private void deleteFilled(Handle parent, ClusterPath path, Stat stat, boolean recursive) throws IOException {
        requireDeletable(path, stat);
        if (!recursive) {
            for (Entries entries = new Entries(fs, stat.handle(), false); entries.hasNext(); ) {
                ByteString name = entries.next().name();
                Stat leaving = WorkNames.isHidden(name) ? fs.find(stat.handle(), name) : null;
                if (leaving != null && leaving.isDirectory()) {
                    takeApart(stat.handle(), name);
                }
            }
            if (!removeIfEmpty(parent, path.name())) {
                throw new PathIsNotEmptyDirectoryException(path.toString());
            }
            return;
        }
        ByteString hidden = WorkNames.leaving();
        fs.rename(parent, path.name(), parent, hidden, Rename.Mode.NO_REPLACE);
        try {
            takeApart(parent, hidden);
        } catch (FsException e) {
            throw FsException.of(
                    e.code(),
                    "%s is deleted only in part, and the rest is in %s: %s",
                    path,
                    path.parent().child(hidden),
                    e.getMessage());
        }
    }

    private boolean hasVisibleEntries(Handle directory) throws FsException {
        for (Entries entries = new Entries(fs, directory, false); entries.hasNext(); ) {
            if (!WorkNames.isHidden(entries.next().name())) {
                return true;
            }
        }
        return false;
    }

    private void requireDeletable(ClusterPath top, Stat topStat) throws IOException {
        Deque<Unchecked> waiting = new ArrayDeque<>(List.of(new Unchecked(top, topStat)));
        while (!waiting.isEmpty()) {
            Unchecked next = waiting.pop();
            unlessGone(() -> check(next.path, next.stat, waiting));
        }
    }

    private void check(ClusterPath path, Stat directory, Deque<Unchecked> below) throws IOException {
        if (directory.size() > 0) {
            rights.foresee(path, directory, FsAction.ALL);
        }
        if (hasSnapshots(directory)) {
            throw new IOException("The directory " + path + " cannot be deleted since it has snapshots.");
        }
        for (Entries entries = new Entries(fs, directory.handle(), true); directory.size() > 0 && entries.hasNext(); ) {
            DirectoryEntry entry = entries.next();
            Stat stat = entry.stat();
            if (stat != null) {
                rights.requireNotSticky(path.child(entry.name()), directory, stat);
                if (stat.isDirectory()) {
                    below.push(new Unchecked(path.child(entry.name()), stat));
                }
            }
        }
    }

    /** An empty directory can be deleted by someone who may not look into it. */
    private boolean hasSnapshots(Stat directory) throws FsException {
        try {
            Stat snapshots = fs.find(directory.handle(), InodeNumbers.SNAPSHOT_LIST_NAME);
            return snapshots != null && InodeNumbers.isSnapshotList(snapshots.inode());
        } catch (FsException e) {
            if (e.code() != Code.EACCES) {
                throw e;
            }
            return false;
        }
    }

    /** Another deletion may be at work in the same tree, so whatever has gone already is passed over. */
    private void takeApart(Handle parent, ByteString name) throws IOException {
        Deque<Directory> waiting = new ArrayDeque<>();
        unlessGone(() -> queue(parent, name, waiting));
        while (!waiting.isEmpty()) {
            Directory next = waiting.pop();
            unlessGone(() -> {
                if (removeIfEmpty(next.parent, next.name)) {
                    return;
                }
                if (next.tried == TRIES) {
                    throw FsException.of(Code.ENOTEMPTY, "A directory in it keeps being filled, or has snapshots.");
                }
                waiting.push(new Directory(next.parent, next.name, next.handle, next.tried + 1));
                removeFiles(next.handle, waiting);
            });
        }
    }

    private void queue(Handle parent, ByteString name, Deque<Directory> waiting) throws FsException {
        Stat stat = fs.find(parent, name);
        if (stat != null) {
            waiting.push(new Directory(parent, name, stat.handle(), 0));
        }
    }

    private void removeFiles(Handle directory, Deque<Directory> subdirectories) throws IOException {
        Deque<Future<?>> underWay = new ArrayDeque<>();
        for (Entries entries = new Entries(fs, directory, false); entries.hasNext(); ) {
            DirectoryEntry entry = entries.next();
            if (Modes.isDirectory(entry.type())) {
                queue(directory, entry.name(), subdirectories);
                continue;
            }
            if (underWay.size() == Limits.SESSION_SLOTS) {
                Waits.await(underWay.remove());
            }
            underWay.add(UNLINKERS.submit(() -> {
                unlessGone(() -> fs.unlink(directory, entry.name()));
                return entry;
            }));
        }
        for (Future<?> unlinked : underWay) {
            Waits.await(unlinked);
        }
    }

    private boolean removeIfEmpty(Handle parent, ByteString name) throws FsException {
        try {
            fs.removeDirectory(parent, name);
            return true;
        } catch (FsException e) {
            if (e.code() != Code.ENOTEMPTY) {
                throw e;
            }
            return false;
        }
    }

    private interface Step {
        void run() throws IOException;
    }

    private static void unlessGone(Step step) throws IOException {
        try {
            step.run();
        } catch (FsException e) {
            if (e.code() != Code.ENOENT && e.code() != Code.ESTALE) {
                throw e;
            }
        }
    }
}
