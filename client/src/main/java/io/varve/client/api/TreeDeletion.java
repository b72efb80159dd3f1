package io.varve.client.api;

import com.google.protobuf.ByteString;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.SetAttributes;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** One run of {@link Trees#delete} at feature level 1, where each name takes a request. It keeps its own stack, so depth is no limit, and ignores what others delete first. */
final class TreeDeletion {
    /** Unlinks that are sent in parallel share entries of the meta servers' log. */
    private static final ExecutorService UNLINKERS = Threads.pool("varve-delete", 16);

    private final VarveFs fs;
    private final boolean unlock;
    private final Deque<Level> levels = new ArrayDeque<>();
    private final Deque<Future<?>> unlinks = new ArrayDeque<>();
    private @Nullable FsException firstRefusal;

    /** A directory being emptied. */
    private static final class Level {
        final Handle parent;
        final ByteString name;
        final Stat directory;
        final Deque<DirectoryEntry> waiting = new ArrayDeque<>();
        ByteString after = ByteString.EMPTY;
        boolean listed;

        Level(Handle parent, ByteString name, Stat directory) {
            this.parent = parent;
            this.name = name;
            this.directory = directory;
        }
    }

    TreeDeletion(VarveFs fs, boolean unlock) {
        this.fs = fs;
        this.unlock = unlock;
    }

    void run(Handle parent, ByteString name) throws FsException {
        try {
            attempt(() -> enter(parent, name));
            while (!levels.isEmpty()) {
                attempt(() -> advance(levels.element()));
            }
        } finally {
            unlinks.forEach(unlink -> unlink.cancel(false));
        }
        if (firstRefusal != null) {
            throw firstRefusal;
        }
    }

    private void advance(Level level) throws FsException {
        DirectoryEntry entry = level.waiting.poll();
        if (entry != null && Modes.isDirectory(entry.type())) {
            enter(level.directory.handle(), entry.name());
        } else if (entry != null) {
            awaitUnlinks(Limits.SESSION_SLOTS - 1);
            unlinks.add(UNLINKERS.submit(() -> {
                fs.unlink(level.directory.handle(), entry.name());
                return entry;
            }));
        } else if (level.listed) {
            awaitUnlinks(0);
            levels.pop();
            fs.removeDirectory(level.parent, level.name);
        } else {
            // Set first, so that a directory that cannot be listed is not tried for ever.
            level.listed = true;
            DirectoryPage page = fs.list(level.directory.handle(), level.after, false);
            level.listed = page.last();
            level.waiting.addAll(page.entries());
            level.after = level.waiting.isEmpty()
                    ? level.after
                    : level.waiting.getLast().name();
        }
    }

    private void awaitUnlinks(int allowedInFlight) throws FsException {
        while (unlinks.size() > allowedInFlight) {
            attempt(() -> Waits.await(unlinks.element()));
            unlinks.remove();
        }
    }

    private interface Step {
        void run() throws FsException;
    }

    /** A refusal is kept for the end. An interrupt, or a cluster that cannot be reached, ends the deletion at once. */
    private void attempt(Step step) throws FsException {
        try {
            step.run();
        } catch (FsException e) {
            if (e.code() == Code.ENOENT || e.code() == Code.ESTALE) {
                return;
            } else if (e.errno() == Code.EIO_VALUE || e.code() == Code.EINTR) {
                throw e;
            } else if (firstRefusal == null) {
                firstRefusal = e;
            }
        }
    }

    private void enter(Handle parent, ByteString name) throws FsException {
        Stat stat = fs.find(parent, name);
        if (stat == null) {
            return;
        } else if (!stat.isDirectory()) {
            fs.unlink(parent, name);
            return;
        }
        requireNoSnapshots(stat);
        // An empty directory can be removed by someone who may not list it.
        if (stat.size() == 0 && Trees.removeIfEmpty(fs, parent, name)) {
            return;
        }
        levels.push(new Level(parent, name, stat));
        int mode = stat.attributes().getMode() & Modes.PERMISSIONS;
        if (unlock && (mode & Trees.OWNER_ALL) != Trees.OWNER_ALL) {
            try {
                fs.setAttributes(SetAttributes.newBuilder()
                        .setInode(stat.handle())
                        .setMode(mode | Trees.OWNER_ALL)
                        .build());
            } catch (FsException e) {
                if (e.code() != Code.EPERM) {
                    throw e;
                }
            }
        }
    }

    /** A directory with snapshots cannot be removed, so it is refused before anything in it is deleted. */
    private void requireNoSnapshots(Stat directory) throws FsException {
        Stat list;
        try {
            list = fs.find(directory.handle(), InodeNumbers.SNAPSHOT_LIST_NAME);
        } catch (FsException e) {
            if (e.code() == Code.EACCES) {
                return;
            }
            throw e;
        }
        if (list != null && InodeNumbers.isSnapshotList(list.inode())) {
            throw FsException.of(Code.ENOTEMPTY, "The directory has snapshots; see 'varve snapshot list'.");
        }
    }
}
