package io.varve.fuse.core;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Rename;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The namespace operations for which the kernel needs more than the client's method of the same name. */
public final class Namespace {
    public static final int RENAME_EXCHANGE = 2;

    private static final Logger LOG = LoggerFactory.getLogger(Namespace.class);
    private static final int RENAME_NOREPLACE = 1;
    private static final int MAX_REMOVED = 10_000;

    private final Handle root;
    /**
     * The last attributes of removed inodes. The server keeps only open regular files after their last unlink, but a
     * FIFO or a directory can still be in use here.
     */
    private final Cache<Long, Attributes> removed =
            CacheBuilder.newBuilder().maximumSize(MAX_REMOVED).build();

    Namespace(Handle root) {
        this.root = root;
    }

    /** The directory that is mounted. */
    public Handle root() {
        return root;
    }

    public static Stat lookup(VarveFs fs, Handle directory, ByteString name) throws FsException {
        Stat found = fs.find(directory, name);
        if (found == null) {
            throw FsException.of(Code.ENOENT, "No such file or directory.");
        }
        return found;
    }

    public Stat stat(Call call, Handle inode) throws FsException {
        try {
            return call.fs().stat(inode);
        } catch (FsException e) {
            Attributes last = e.code() == Code.ESTALE ? removed.getIfPresent(inode.getInode()) : null;
            if (last == null) {
                throw e;
            }
            long now = System.nanoTime();
            return new Stat(last.toBuilder().setLinks(0).build(), now, now);
        }
    }

    /** Returns what had the name. */
    public @Nullable Stat unlink(Call call, Handle directory, ByteString name) throws FsException {
        Stat victim = call.fs().find(directory, name);
        call.fs().remove(directory, name, false, call.process());
        keepIfLastName(victim);
        return victim;
    }

    public void removeDirectory(Call call, Handle directory, ByteString name) throws FsException {
        Stat victim = call.fs().find(directory, name);
        try {
            call.fs().remove(directory, name, true, call.process());
        } catch (FsException e) {
            throw explained(e, name);
        }
        keepIfLastName(victim);
    }

    /** The flags are those of renameat2(2). Returns what was replaced. */
    public @Nullable Stat rename(Call call, Handle from, ByteString oldName, Handle to, ByteString newName, int flags)
            throws FsException {
        Rename.Mode mode = switch (flags) {
            case 0 -> Rename.Mode.REPLACE;
            case RENAME_NOREPLACE -> Rename.Mode.NO_REPLACE;
            case RENAME_EXCHANGE -> Rename.Mode.EXCHANGE;
            default -> throw FsException.of(Code.EINVAL, "That kind of rename is not supported.");
        };
        Stat victim = mode == Rename.Mode.REPLACE ? call.fs().find(to, newName) : null;
        try {
            call.fs().rename(from, oldName, to, newName, mode);
        } catch (FsException e) {
            throw explained(e, newName);
        }
        keepIfLastName(victim);
        return victim;
    }

    /** Handles FUSE_FORGET: the kernel no longer refers to the inode. */
    public void forget(long inode) {
        removed.invalidate(inode);
    }

    /** The program gets only the errno. */
    private static FsException explained(FsException refusal, ByteString name) {
        if (refusal.failure().getNotable()) {
            LOG.warn("{} was not removed: {}", Quoting.of(name), refusal.getMessage());
        }
        return refusal;
    }

    private void keepIfLastName(@Nullable Stat victim) {
        if (victim != null && (victim.isDirectory() || victim.attributes().getLinks() == 1)) {
            removed.put(victim.inode(), victim.attributes());
        }
    }
}
