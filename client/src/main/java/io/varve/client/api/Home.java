package io.varve.client.api;

import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.SetAttributes;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A user's directory, {@code /user/NAME}: where the shell's relative paths start, and where the trash is. */
public final class Home {
    public static final ClusterPath USERS = ClusterPath.of("/user");

    private final VarveFiles files;
    private final KeptTrash kept;
    private final String user;
    private final int uid;
    private @Nullable Stat found;
    private @Nullable Trash trash;
    private boolean homeless;
    /** The last that a name was discarded from, since the next is usually beside it. */
    private @Nullable Parent parent;

    private record Parent(ClusterPath path, Handle handle, boolean keepsTrash) {}

    /** The files must be those that this user sees. */
    public Home(VarveFiles files, String user, int uid) {
        this.files = files;
        this.user = user;
        this.uid = uid;
        kept = new KeptTrash(files.fs());
    }

    public ClusterPath path() {
        return USERS.child(user);
    }

    public ClusterPath trashPath() {
        return path().child(Trash.NAME);
    }

    /** False for a path that goes through a symlink in the trash, since that can lead to live files. */
    public boolean hasInTrash(ClusterPath path) throws FsException {
        for (ClusterPath above = path.parent(); above.startsWith(trashPath()); above = above.parent()) {
            Stat link = files.findLink(above);
            if (link == null || link.isSymlink()) {
                return false;
            }
        }
        return path.startsWith(trashPath());
    }

    /** Makes it if it is missing and the user may, as root and the owner of / may; otherwise says how to get it. */
    public Stat require() throws FsException {
        if (found == null) {
            found = find();
        }
        if (found == null) {
            found = make();
        }
        return found;
    }

    /**
     * Removes a file or a tree so that it can be restored for at least the given time, and returns where it now is in this
     * home's trash. It goes to the cluster's instead if there is no home, or if its directory keeps a trash, whose time
     * may be longer.
     */
    public Optional<ClusterPath> discard(ClusterPath path, Stat victim, Duration least) throws FsException {
        if (kept.isAvailable()) {
            if (parent == null || !parent.path().equals(path.parent())) {
                Handle handle = files.stat(path.parent()).handle();
                parent = new Parent(path.parent(), handle, keepsTrash(handle));
            }
            Parent above = parent;
            if (above.keepsTrash() || (victim.isDirectory() && keepsTrash(victim.handle())) || !hasTrash()) {
                kept.take(above.handle(), path.name(), victim, least);
                return Optional.empty();
            }
        }
        return Optional.of(trash().take(path));
    }

    private boolean keepsTrash(Handle directory) throws FsException {
        return kept.timeIn(directory).getSeconds() > 0;
    }

    private boolean hasTrash() throws FsException {
        try {
            if (!homeless) {
                trash();
            }
        } catch (FsException e) {
            if (e.code() != Code.EACCES) {
                throw e;
            }
            homeless = true;
        }
        return !homeless;
    }

    /** Made if it is missing. */
    private Trash trash() throws FsException {
        if (trash == null) {
            trash = new Trash(
                    files,
                    trashPath(),
                    own(Trees.directory(files.fs(), require().handle(), Trash.NAME)));
        }
        return trash;
    }

    public @Nullable Trash existingTrash() throws FsException {
        Stat home = find();
        Stat root = home == null ? null : files.fs().find(home.handle(), Trash.NAME);
        return root == null ? null : new Trash(files, trashPath(), own(root));
    }

    /** Another user's directory there would let them read what is thrown away, and nobody would empty it. */
    private Stat own(Stat root) throws FsException {
        if (!root.isDirectory() || root.attributes().getUid() != uid) {
            throw FsException.of(Code.EPERM, "The trash, %s, is not a directory of your own.", trashPath());
        }
        return root;
    }

    private @Nullable Stat find() throws FsException {
        try {
            return files.stat(path());
        } catch (FsException e) {
            if (e.code() == Code.ENOENT) {
                return null;
            }
            throw e;
        }
    }

    private Stat make() throws FsException {
        try {
            if (files.findLink(USERS) == null && uid == 0) {
                // The cluster's owner must still be able to make homes after root has made the first.
                Attributes root = files.stat(ClusterPath.ROOT).attributes();
                files.fs()
                        .setAttributes(SetAttributes.newBuilder()
                                .setInode(files.createDirectories(USERS).handle())
                                .setUid(root.getUid())
                                .setGid(root.getGid())
                                .build());
            }
            return files.createDirectories(path());
        } catch (FsException e) {
            if (e.code() != Code.EACCES) {
                throw e;
            }
            throw FsException.of(
                    Code.EACCES,
                    "You have no home directory yet; have root run 'varve fs -mkdir -p %1$s && varve fs -chown %2$s %1$s'.",
                    path(),
                    user);
        }
    }
}
