package io.varve.fuse.lowlevel;

import jnr.ffi.annotations.Delegate;
import jnr.ffi.annotations.IgnoreError;
import jnr.ffi.annotations.In;

/**
 * The functions of fuse_lowlevel.h that are used. Each has the same ABI from libfuse 3.10 on, under either soname.
 * Pointers are passed as addresses. Public because jnr-ffi implements it from another class loader.
 */
@IgnoreError
public interface LibFuse3 {
    /**
     * One signature for every operation of up to six arguments. On x86-64 and arm64 all are passed in 64-bit registers,
     * so unused arguments, and the upper half of an int, hold garbage.
     */
    interface Callback {
        @Delegate
        void call(long request, long a, long b, long c, long d, long e);
    }

    interface CopyCallback {
        @Delegate
        void call(
                long request,
                long source,
                long sourceOffset,
                long sourceInfo,
                long target,
                long targetOffset,
                long targetInfo,
                long length,
                int flags);
    }

    int fuse_opt_add_arg(long args, @In byte[] argument);

    void fuse_opt_free_args(long args);

    long fuse_session_new(long args, long operations, long operationsBytes, long userData);

    int fuse_session_mount(long session, @In byte[] mountPoint);

    int fuse_session_fd(long session);

    int fuse_session_receive_buf(long session, long buffer);

    void fuse_session_process_buf(long session, long buffer);

    void fuse_session_destroy(long session);

    int fuse_lowlevel_notify_inval_inode(long session, long node, long offset, long length);

    int fuse_lowlevel_notify_inval_entry(long session, long parent, @In byte[] name, long nameBytes);

    long fuse_req_ctx(long request);

    int fuse_req_interrupted(long request);

    long fuse_add_direntry(long request, long buffer, long room, @In byte[] name, long stat, long next);

    long fuse_add_direntry_plus(long request, long buffer, long room, @In byte[] name, long entry, long next);

    void fuse_reply_none(long request);

    int fuse_reply_err(long request, int errno);

    int fuse_reply_entry(long request, long entry);

    int fuse_reply_create(long request, long entry, long fileInfo);

    int fuse_reply_attr(long request, long stat, double timeoutSeconds);

    int fuse_reply_open(long request, long fileInfo);

    int fuse_reply_write(long request, long count);

    int fuse_reply_buf(long request, long buffer, long bytes);

    int fuse_reply_statfs(long request, long statvfs);

    int fuse_reply_xattr(long request, long bytes);

    int fuse_reply_lock(long request, long flock);

    int fuse_reply_lseek(long request, long offset);
}
