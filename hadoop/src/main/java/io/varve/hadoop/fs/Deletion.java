package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import io.varve.client.api.Trees;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Rename;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.apache.hadoop.fs.PathIsNotEmptyDirectoryException;
import org.apache.hadoop.fs.permission.FsAction;

/**
 * Deletes a tree atomically, as HDFS does. It checks permissions first, so that a refusal removes nothing, then renames
 * the tree to a hidden name, and then deletes its contents.
 */
final class Deletion {
    /** A retry is needed only if a call that was already in flight creates something in the renamed tree. */
    private static final int TRIES = 10;

    private final VarveFiles files;
    private final VarveFs fs;
    private final PermissionChecker rights;

    private record Unchecked(ClusterPath path, Stat stat) {}

    Deletion(VarveFiles files, Caller caller) {
        this.files = files;
        fs = files.fs();
        rights = new PermissionChecker(fs, caller);
    }

    /** Returns false if the path does not exist or is the root. */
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
            if (!path.isRoot() && (stat.size() > 0 || !Trees.removeIfEmpty(fs, parent.handle(), path.name()))) {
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
        // The leader's check is quick, and ours puts a refusal in Hadoop's words.
        if (!Trees.isKnownToBeDeletable(fs, parent, path.name())) {
            requireDeletable(path, stat);
        }
        if (!recursive) {
            for (Entries entries = new Entries(fs, stat.handle(), false); entries.hasNext(); ) {
                ByteString name = entries.next().name();
                Stat leaving = TempNames.isHidden(name) ? fs.find(stat.handle(), name) : null;
                if (leaving != null && leaving.isDirectory()) {
                    deleteTree(stat.handle(), name, ByteString.EMPTY);
                }
            }
            if (!Trees.removeIfEmpty(fs, parent, path.name())) {
                throw new PathIsNotEmptyDirectoryException(path.toString());
            }
            return;
        }
        ByteString hidden = TempNames.leaving();
        fs.rename(parent, path.name(), parent, hidden, Rename.Mode.NO_REPLACE);
        try {
            deleteTree(parent, hidden, path.name());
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
            if (!TempNames.isHidden(entries.next().name())) {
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
            rights.requireIfSupported(path, directory, FsAction.ALL);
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

    /** Ignores EACCES, since an empty directory can be deleted by someone who may not search it. */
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

    private void deleteTree(Handle parent, ByteString name, ByteString former) throws IOException {
        for (int tried = 1; ; tried++) {
            try {
                Trees.deleteRenamed(fs, parent, name, former);
                return;
            } catch (FsException e) {
                if (e.code() != Code.ENOTEMPTY) {
                    throw e;
                } else if (tried == TRIES) {
                    throw FsException.of(Code.ENOTEMPTY, "A directory in it keeps being filled, or has snapshots.");
                }
            }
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
