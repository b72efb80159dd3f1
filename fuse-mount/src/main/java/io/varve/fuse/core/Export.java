package io.varve.fuse.core;

import com.google.common.hash.HashFunction;
import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Finds inodes by the kernel's file handles, which an NFS server gives to its clients. A handle is an inode's number and
 * a generation, and the kernel refuses one whose generation is wrong. The numbers are consecutive, so the generation is
 * a keyed hash: otherwise a client could count its way past a directory that it may not search.
 */
public final class Export {
    private static final ByteString DOT = ByteString.copyFromUtf8(".");
    private static final ByteString DOT_DOT = ByteString.copyFromUtf8("..");

    private final long root;
    private final @Nullable HashFunction keyed;

    Export(long root, ByteString key) {
        this.root = root;
        ByteBuffer halves = key.asReadOnlyByteBuffer();
        keyed = key.isEmpty() ? null : Hashing.sipHash24(halves.getLong(), halves.getLong());
    }

    /** The kernel looks these names up only for a file handle. */
    public static boolean isByHandle(ByteString name) {
        return name.equals(DOT) || name.equals(DOT_DOT);
    }

    /** False if the cluster was below feature level 2 when it was mounted. */
    public boolean isPossible() {
        return keyed != null;
    }

    /** It covers the mounted directory, so that a handle from one export is of no use in that of another directory. */
    public int generation(long inode) {
        return keyed == null || inode == root
                ? 0
                : keyed.newHasher().putLong(root).putLong(inode).hash().asInt();
    }

    /** The inode itself or its parent. Neither may lie outside the mounted directory, as after a rename it could. */
    public Stat find(VarveFs fs, Handle inode, ByteString name) throws FsException {
        try {
            return fs.statBelow(
                    root,
                    name.equals(DOT) ? inode : Namespace.lookup(fs, inode, name).handle());
        } catch (FsException e) {
            // The same as for an inode that does not exist, so that a guess shows nothing.
            throw e.code() == Code.EACCES ? FsException.of(Code.ESTALE, "%s", e.getMessage()) : e;
        }
    }
}
