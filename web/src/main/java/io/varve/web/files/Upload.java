package io.varve.web.files;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.daemon.http.Exchange;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SetXattr;
import java.io.IOException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Writes a request's body to a hidden temporary file, and renames that into place once all of it is durable. */
public final class Upload {
    private static final Logger LOG = LoggerFactory.getLogger(Upload.class);
    private static final ByteString ACL = ByteString.copyFromUtf8("system.posix_acl_access");
    private static final int OWNER_ONLY = 0600;

    private final UserFiles user;
    private final VarveFs fs;
    private final ClusterPath path;
    private final boolean overwrite;
    private final @Nullable Stat replaced;

    /** The umask is kept apart because a default ACL overrides it. */
    public record Mode(int permissions, int umask) {}

    /** Fails early, before the body is sent, if the final rename would be refused. */
    public Upload(UserFiles user, ClusterPath path, boolean overwrite) throws FsException {
        this.user = user;
        this.path = path;
        this.overwrite = overwrite;
        fs = user.fs();
        if (path.name().size() > Limits.NAME_BYTES) {
            throw FsException.of(Code.ENAMETOOLONG, "A name has at most %d bytes.", Limits.NAME_BYTES);
        }
        replaced = user.find(path);
        if (replaced != null && !replaced.isRegular()) {
            throw FsException.of(Code.EISDIR, "%s exists, and is not a plain file.", path);
        } else if (replaced != null && !overwrite) {
            throw FsException.of(Code.EEXIST, "%s already exists.", path);
        } else if (replaced != null) {
            // Require write permission on the old file, which the rename itself would not check.
            user.files().open(path, Access.WRITE).close();
        }
    }

    /**
     * Receives the body, and renames the file into place.
     *
     * @param mode null for the owner and permissions of the file that is replaced, or else 644
     * @param copies is given the replication of the file that is replaced, or else the directory's, and returns the new
     *     file's
     */
    public void receive(Exchange exchange, @Nullable Mode mode, IntUnaryOperator copies) throws IOException {
        Handle directory = user.files().stat(path.parent()).handle();
        // Hadoop and Spark jobs skip names that start with a dot.
        ByteString draft = ByteString.copyFromUtf8(
                "." + Long.toHexString(ThreadLocalRandom.current().nextLong()) + "._COPYING_");
        Stat model = mode == null ? replaced : null;
        Mode first = mode != null ? mode : model != null ? new Mode(OWNER_ONLY, 0) : new Mode(0666, 022);
        VarveFile created = fs.create(directory, draft, first.permissions(), first.umask());
        boolean published = false;
        try {
            try (created;
                    VarveFile file = withCopies(created, copies)) {
                long[] offset = {0};
                exchange.receive(bytes -> {
                    int length = bytes.remaining();
                    file.write(offset[0], bytes);
                    offset[0] += length;
                });
                file.sync();
                if (model != null) {
                    copyPermissions(model, file.handle());
                }
            }
            fs.rename(
                    directory, draft, directory, path.name(), overwrite ? Rename.Mode.REPLACE : Rename.Mode.NO_REPLACE);
            published = true;
        } finally {
            if (!published) {
                discard(directory, draft);
            }
        }
    }

    /**
     * An open file keeps the replication that it had when it took its write lease, so it is reopened after a change.
     */
    private VarveFile withCopies(VarveFile file, IntUnaryOperator copies) throws FsException {
        Attributes made = file.statAtOpen().attributes();
        int wanted = copies.applyAsInt((replaced != null ? replaced.attributes() : made).getReplication());
        if (wanted == made.getReplication()) {
            return file;
        }
        file.close();
        int mode = made.getMode() & Modes.PERMISSIONS;
        fs.setAttributes(SetAttributes.newBuilder()
                .setInode(made.getHandle())
                .setReplication(wanted)
                .setMode(mode | OWNER_ONLY)
                .build());
        VarveFile reopened = fs.open(made.getHandle(), Access.WRITE);
        try {
            fs.setAttributes(SetAttributes.newBuilder()
                    .setInode(made.getHandle())
                    .setMode(mode)
                    .build());
            return reopened;
        } catch (FsException e) {
            reopened.close();
            throw e;
        }
    }

    /**
     * Copies the old file's owner, group, ACL and mode. If the group cannot be kept, the new file stays private, so
     * that nobody gains access.
     */
    private void copyPermissions(Stat model, Handle file) throws FsException {
        Attributes old = model.attributes();
        Caller caller = user.user();
        boolean root = caller.getUid() == 0;
        boolean keepsGroup = root
                || caller.getGid() == old.getGid()
                || caller.getGroupsList().contains(old.getGid());
        if (!keepsGroup) {
            return;
        }
        SetAttributes.Builder change = SetAttributes.newBuilder().setInode(file).setGid(old.getGid());
        fs.setAttributes((root ? change.setUid(old.getUid()) : change).build());
        SetXattr.Builder acl =
                SetXattr.newBuilder().setName(Name.newBuilder().setInode(file).setName(ACL));
        ByteString entries = fs.getXattr(model.handle(), ACL);
        if (entries != null) {
            fs.setXattr(acl.setValue(entries).build());
        } else if (fs.getXattr(file, ACL) != null) {
            fs.setXattr(acl.build());
        }
        fs.setAttributes(SetAttributes.newBuilder()
                .setInode(file)
                .setMode(old.getMode() & 0777)
                .build());
    }

    private void discard(Handle directory, ByteString draft) {
        try {
            fs.unlink(directory, draft);
        } catch (FsException e) {
            LOG.warn("An unfinished upload, {}, was not removed: {}", draft.toStringUtf8(), e.code());
        }
    }
}
