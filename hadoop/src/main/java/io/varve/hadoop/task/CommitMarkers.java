package io.varve.hadoop.task;

import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Lock;
import org.jspecify.annotations.Nullable;

/**
 * The state that a job's attempts share, kept as empty marker files in its folder so that it survives any daemon. A
 * commit runs under a file lock, which is released if its holder's session ends, and then leaves a marker for later
 * attempts to find.
 */
final class CommitMarkers {
    /** The job's commit or abort has begun, so no task may write any more. */
    static final String ENDING = "ending";

    static final String COMMITTED = "committed";
    static final String ABORTED = "aborted";
    /** A task has failed to find a class, so later tasks use the system class loader instead of one of their own. */
    static final String PLAIN_CLASS_PATH = "plain-class-path";

    private static volatile @Nullable VarveFile locked;

    private final VarveFiles files;
    private final ClusterPath folder;

    CommitMarkers(VarveFiles files, ClusterPath folder) {
        this.files = files;
        this.folder = folder;
    }

    boolean has(String note) throws FsException {
        return files.findLink(path(note)) != null;
    }

    /** Creates the marker. Returns false if it already existed. */
    boolean add(String note) throws FsException {
        try {
            files.create(path(note), 0600).close();
            return true;
        } catch (FsException e) {
            if (e.code() != Code.EEXIST) {
                throw e;
            }
            return false;
        }
    }

    /** Numbers the attempts of a task from zero, as Hadoop does. */
    int nextAttempt(String task) throws FsException {
        int attempt = 0;
        while (!add(task + "." + attempt)) {
            attempt++;
        }
        return attempt;
    }

    /**
     * Takes the task's commit lock; {@link #nextAttempt} must have been called for it. Closing the file releases the
     * lock.
     */
    VarveFile lock(String task) throws FsException {
        VarveFile file = files.open(path(task + ".0"), Access.READ_WRITE);
        try {
            file.lock(
                    Lock.newBuilder()
                            .setKind(Lock.Kind.EXCLUSIVE)
                            .setOwner(1)
                            .setFlock(true)
                            .setLast(Long.MAX_VALUE)
                            .build(),
                    true);
            locked = file;
            // Fails if the lock has already been lost.
            file.sync();
            return file;
        } catch (FsException e) {
            file.close();
            throw e;
        }
    }

    /**
     * Called by the client when a file's session has expired, before it opens a new session. A committer that carried
     * on in the new one could delete what its successor has committed, so the JVM is halted.
     */
    static void haltIfLockIsLost(long staleInode) {
        VarveFile file = locked;
        try {
            if (file != null && file.statAtOpen().inode() == staleInode) {
                file.requireNoLoss();
            }
        } catch (FsException e) {
            if (e.code() == Code.SESSION_EXPIRED) {
                System.err.println("This task was out of touch for so long that it lost its turn to commit.");
                Runtime.getRuntime().halt(1);
            }
        }
    }

    private ClusterPath path(String note) {
        return folder.child("varve." + note);
    }
}
