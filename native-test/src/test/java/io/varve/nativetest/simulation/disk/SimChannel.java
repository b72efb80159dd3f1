package io.varve.nativetest.simulation.disk;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;

/** An open file, or a folder, which can only be synced. */
final class SimChannel extends FileChannel {
    private final SimFileSystem system;
    private final SimDisk disk;
    private final SimFile file;
    private final Runnable sync;
    private long position;

    SimChannel(SimFileSystem system, SimDisk disk, SimFile file, Runnable sync) {
        this.system = system;
        this.disk = disk;
        this.file = file;
        this.sync = sync;
    }

    @Override
    public int read(ByteBuffer target, long at) throws IOException {
        requireOpen();
        system.beforeRead(disk);
        return file.read(target, at);
    }

    @Override
    public int read(ByteBuffer target) throws IOException {
        int length = read(target, position);
        position += Math.max(0, length);
        return length;
    }

    @Override
    public int write(ByteBuffer source, long at) throws IOException {
        requireOpen();
        int length = source.remaining();
        system.beforeChange(disk, at + length > file.size());
        file.write(source, Math.toIntExact(at));
        return length;
    }

    @Override
    public int write(ByteBuffer source) throws IOException {
        int length = write(source, position);
        position += length;
        return length;
    }

    @Override
    public long write(ByteBuffer[] sources, int offset, int length) throws IOException {
        // A short write, so that a fault can come between the parts.
        return write(sources[offset]);
    }

    @Override
    public long position() {
        return position;
    }

    @Override
    public FileChannel position(long next) {
        position = next;
        return this;
    }

    @Override
    public long size() {
        return file.size();
    }

    @Override
    public FileChannel truncate(long size) throws IOException {
        requireOpen();
        system.beforeChange(disk, false);
        file.truncate(Math.toIntExact(size));
        return this;
    }

    @Override
    public void force(boolean metadata) throws IOException {
        requireOpen();
        system.beforeChange(disk, false);
        sync.run();
    }

    @Override
    public FileLock tryLock(long at, long size, boolean shared) {
        return new FileLock(this, at, size, shared) {
            @Override
            public boolean isValid() {
                return true;
            }

            @Override
            public void release() {}
        };
    }

    @Override
    protected void implCloseChannel() {}

    @Override
    public long read(ByteBuffer[] targets, int offset, int length) {
        throw new UnsupportedOperationException();
    }

    @Override
    public long transferTo(long at, long count, WritableByteChannel target) {
        throw new UnsupportedOperationException();
    }

    @Override
    public long transferFrom(ReadableByteChannel source, long at, long count) {
        throw new UnsupportedOperationException();
    }

    @Override
    public MappedByteBuffer map(MapMode mode, long at, long size) {
        throw new UnsupportedOperationException();
    }

    @Override
    public FileLock lock(long at, long size, boolean shared) {
        throw new UnsupportedOperationException();
    }

    private void requireOpen() throws ClosedChannelException {
        if (!isOpen()) {
            throw new ClosedChannelException();
        }
    }
}
