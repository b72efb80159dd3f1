package io.varve.fuse.core;

import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.XattrNames;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.SetXattr;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Extended attributes, in the forms that the system calls use. */
public final class Xattrs {
    private static final int XATTR_CREATE = 1;
    private static final int XATTR_REPLACE = 2;
    private static final ByteString TERMINATOR = ByteString.copyFrom(new byte[1]);

    private Xattrs() {}

    /** Null if it is absent. A buffer size ({@code room}) of zero asks only for the value's size. */
    public static @Nullable ByteString get(Call call, Handle inode, ByteString name, long room) throws FsException {
        ByteString value = call.fs().getXattr(inode, name);
        return value == null ? null : fitting(value, room);
    }

    /**
     * The errno for a missing xattr. EOPNOTSUPP for the SELinux label makes {@code ls -l} stop asking for it, which
     * halves its calls.
     */
    public static int errnoOfAbsent(Call call, ByteString name) throws FsException {
        boolean unlabelled = name.equals(XattrNames.SELINUX_LABEL) && call.fs().isNeverLabelled();
        return unlabelled ? Code.EOPNOTSUPP_VALUE : Code.ENODATA_VALUE;
    }

    /** The names, each with its terminator. */
    public static ByteString list(Call call, Handle inode, long room) throws FsException {
        return fitting(
                ByteString.copyFrom(call.exactFs().listXattrs(inode).stream()
                        .map(name -> name.concat(TERMINATOR))
                        .toList()),
                room);
    }

    public static void set(Call call, Handle inode, ByteString name, ByteBuffer value, int flags) throws FsException {
        // Setting an ACL may clear set-gid, which the kernel leaves to the server.
        (XattrNames.ACLS.contains(name) ? call.exactFs() : call.fs())
                .setXattr(change(inode, name)
                        .setValue(ByteString.copyFrom(value))
                        .setMustCreate((flags & XATTR_CREATE) != 0)
                        .setMustReplace((flags & XATTR_REPLACE) != 0)
                        .build());
    }

    public static void remove(Call call, Handle inode, ByteString name) throws FsException {
        call.fs().setXattr(change(inode, name).build());
    }

    private static SetXattr.Builder change(Handle inode, ByteString name) {
        return SetXattr.newBuilder().setName(Name.newBuilder().setInode(inode).setName(name));
    }

    private static ByteString fitting(ByteString bytes, long room) throws FsException {
        if (room != 0 && bytes.size() > room) {
            throw FsException.of(Code.ERANGE, "The buffer is too small for the answer.");
        }
        return bytes;
    }
}
