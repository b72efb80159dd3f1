package io.varve.fuse.lowlevel;

import static io.varve.fuse.libc.NativeMemory.IO;

import io.varve.fuse.cache.Kernel;
import io.varve.fuse.libc.Libc;
import io.varve.fuse.libc.NativeMemory;
import io.varve.fuse.libc.NativeText;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BooleanSupplier;

/** Unsolicited messages to the kernel, such as invalidations. After {@link #close} it sends none. */
final class Notifications implements Kernel {
    private static final long NO_PAGES = -1;
    private static final int NOTIFY_STORE = 4;
    /** A struct fuse_out_header and a struct fuse_notify_store_out. */
    private static final int STORE_BYTES = 40;

    private static final long UNREADABLE_ADDRESS = 0;
    private static final int EFAULT = 14;

    private final LibFuse3 fuse;
    private final long session;
    private final long root;
    private final int descriptor;
    private final ReadWriteLock lock = new ReentrantReadWriteLock();
    private boolean closed;

    Notifications(LibFuse3 fuse, long session, long root) {
        this.fuse = fuse;
        this.session = session;
        this.root = root;
        descriptor = fuse.fuse_session_fd(session);
    }

    @Override
    public boolean expireAttributes(long inode) {
        return send(() -> fuse.fuse_lowlevel_notify_inval_inode(session, node(inode), NO_PAGES, 0) == 0);
    }

    @Override
    public void dropPages(long inode, long from, long length) {
        send(() -> fuse.fuse_lowlevel_notify_inval_inode(session, inode, from, length) == 0);
    }

    /**
     * Raises the kernel's size of a file without changing its pages. It sends NOTIFY_STORE for the last byte from an
     * unreadable address: the kernel raises the size, and then fails to copy. Storing a real byte could overwrite one
     * that a program is writing.
     */
    @Override
    public boolean raiseSize(long inode, long size) {
        long message = NativeMemory.allocate(STORE_BYTES);
        try {
            IO.putInt(message, STORE_BYTES + 1);
            IO.putInt(message + 4, NOTIFY_STORE);
            IO.putLong(message + 16, inode);
            IO.putLong(message + 24, size - 1);
            IO.putInt(message + 32, 1);
            long[] parts = {message, STORE_BYTES, UNREADABLE_ADDRESS, 1};
            return send(() -> Libc.INSTANCE.writev(descriptor, parts, 2) < 0 && Libc.errno() == EFAULT);
        } finally {
            IO.freeMemory(message);
        }
    }

    @Override
    public int descriptor() {
        return descriptor;
    }

    void removeEntry(DirectoryPlaces.Place place) {
        byte[] name = NativeText.terminated(place.name());
        send(() -> fuse.fuse_lowlevel_notify_inval_entry(
                        session, place.parent(), name, place.name().size())
                == 0);
    }

    /** Returns when no message is under way. */
    void close() {
        lock.writeLock().lock();
        try {
            closed = true;
        } finally {
            lock.writeLock().unlock();
        }
    }

    private long node(long inode) {
        return inode == root ? KnownInodes.ROOT_NODE : inode;
    }

    private boolean send(BooleanSupplier message) {
        // Only close() takes the write lock, and an invalidation must not block on it.
        if (!lock.readLock().tryLock()) {
            return false;
        }
        try {
            return !closed && message.getAsBoolean();
        } finally {
            lock.readLock().unlock();
        }
    }
}
