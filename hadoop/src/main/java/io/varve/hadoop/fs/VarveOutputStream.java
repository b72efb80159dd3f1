package io.varve.hadoop.fs;

import io.varve.client.api.VarveFile;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.apache.hadoop.fs.FSExceptionMessages;
import org.apache.hadoop.fs.StreamCapabilities;
import org.apache.hadoop.fs.Syncable;
import org.jspecify.annotations.Nullable;

/** Writes an open file. Once a write has failed, all later ones fail too, so that the file never has a gap. */
final class VarveOutputStream extends OutputStream implements Syncable, StreamCapabilities {
    private static final int BUFFER_BYTES = 64 << 10;

    private final Cluster cluster;
    private final ClusterPath path;
    private final VarveFile file;
    private final boolean appending;
    private final ByteBuffer buffer = ByteBuffer.allocate(BUFFER_BYTES);
    private long position;
    /** True while a write to the file is in progress, so it stays true if that write throws anything at all. */
    private boolean incomplete;

    private @Nullable FsException failure;
    private boolean closed;

    /** When appending, each write goes to the file's current end, so it never overwrites another writer's bytes. */
    VarveOutputStream(Cluster cluster, ClusterPath path, VarveFile file, boolean appending) {
        this.cluster = cluster;
        this.path = path;
        this.file = file;
        this.appending = appending;
    }

    @Override
    public synchronized void write(int value) throws IOException {
        makeRoom(1);
        buffer.put((byte) value);
    }

    @Override
    public synchronized void write(byte[] bytes, int offset, int length) throws IOException {
        Objects.checkFromIndexSize(offset, length, bytes.length);
        makeRoom(length);
        if (length < BUFFER_BYTES) {
            buffer.put(bytes, offset, length);
        } else {
            send(ByteBuffer.wrap(bytes, offset, length));
        }
    }

    /** Other clients see the bytes within a second. */
    @Override
    public synchronized void flush() throws IOException {
        if (!closed) {
            makeRoom(BUFFER_BYTES);
        }
    }

    /** The same as {@link #hsync}, since Varve makes bytes visible only once they are durable. */
    @Override
    public void hflush() throws IOException {
        hsync();
    }

    @Override
    public void hsync() throws IOException {
        synchronized (this) {
            makeRoom(BUFFER_BYTES);
        }
        // Outside the lock, so that other threads can go on writing.
        try {
            file.sync();
        } catch (FsException e) {
            throw Failures.translate(e, path);
        }
    }

    @Override
    public boolean hasCapability(String capability) {
        return capability.equalsIgnoreCase("hflush") || capability.equalsIgnoreCase(HSYNC);
    }

    @Override
    public synchronized void close() throws IOException {
        if (closed) {
            return;
        }
        try (file) {
            makeRoom(BUFFER_BYTES);
            file.releaseLease();
        } catch (FsException e) {
            throw Failures.translate(e, path);
        } finally {
            closed = true;
            cluster.forget(this);
        }
    }

    synchronized void syncUnlessClosed() throws IOException {
        if (!closed) {
            hsync();
        }
    }

    private void makeRoom(int bytes) throws IOException {
        if (closed) {
            throw new IOException(path + ": " + FSExceptionMessages.STREAM_IS_CLOSED);
        }
        if (incomplete) {
            throw new IOException(
                    path + ": An earlier write failed" + (failure == null ? "." : ": " + failure.getMessage()));
        }
        if (buffer.remaining() < bytes && buffer.position() > 0) {
            send(buffer.flip());
            buffer.clear();
        }
    }

    private void send(ByteBuffer bytes) throws IOException {
        long start = position;
        position += bytes.remaining();
        incomplete = true;
        try {
            if (appending) {
                file.append(bytes);
            } else {
                file.write(start, bytes);
            }
            incomplete = false;
        } catch (FsException e) {
            failure = e;
            throw Failures.translate(e, path);
        }
    }
}
