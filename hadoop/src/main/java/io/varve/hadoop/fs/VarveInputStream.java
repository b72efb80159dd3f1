package io.varve.hadoop.fs;

import com.google.common.base.Preconditions;
import com.google.common.primitives.Ints;
import io.varve.client.api.VarveFile;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.function.IntFunction;
import org.apache.hadoop.fs.ByteBufferPositionedReadable;
import org.apache.hadoop.fs.ByteBufferReadable;
import org.apache.hadoop.fs.CanUnbuffer;
import org.apache.hadoop.fs.FSExceptionMessages;
import org.apache.hadoop.fs.FSInputStream;
import org.apache.hadoop.fs.FileRange;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.StreamCapabilities;

/** Reads an open file. Positioned reads take no lock, so several threads can make them at once. */
final class VarveInputStream extends FSInputStream
        implements ByteBufferReadable, ByteBufferPositionedReadable, CanUnbuffer, StreamCapabilities {
    /** The buffer grows while the file is read in order, so a small read after a seek fetches little. */
    private static final int FIRST_FILL_BYTES = 16 << 10;

    private static final int LARGEST_FILL_BYTES = 512 << 10;
    private static final Set<String> CAPABILITIES = Set.of(READBYTEBUFFER, PREADBYTEBUFFER, UNBUFFER, VECTOREDIO);
    /** Its queue is bounded in effect, since callers allocate a buffer for each range that they queue. */
    private static final ExecutorService RANGE_READERS = Threads.pool("varve-range", 16);

    private final Cluster cluster;
    private final ClusterPath path;
    private final VarveFile file;
    private final FileSystem.Statistics statistics;
    /** Its remaining bytes are the file's content from {@code position} on. */
    private ByteBuffer buffer = ByteBuffer.allocate(0);

    private int fillBytes = FIRST_FILL_BYTES;
    private long position;
    private long knownSize;
    private volatile boolean closed;

    VarveInputStream(Cluster cluster, ClusterPath path, VarveFile file, FileSystem.Statistics statistics) {
        this.cluster = cluster;
        this.path = path;
        this.file = file;
        this.statistics = statistics;
        knownSize = file.statAtOpen().size();
    }

    @Override
    public synchronized int read() throws IOException {
        requireOpen();
        if (!buffer.hasRemaining() && !fill()) {
            return -1;
        }
        advance(1);
        return Byte.toUnsignedInt(buffer.get());
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
        validatePositionedReadArgs(0, bytes, offset, length);
        return read(ByteBuffer.wrap(bytes, offset, length));
    }

    @Override
    public synchronized int read(ByteBuffer target) throws IOException {
        requireOpen();
        if (!target.hasRemaining()) {
            return 0;
        }
        if (!buffer.hasRemaining() && target.remaining() >= LARGEST_FILL_BYTES) {
            buffer.limit(0);
            int count = fetch(position, target);
            return count == 0 ? -1 : advance(count);
        }
        if (!buffer.hasRemaining()) {
            fillBytes = Math.max(fillBytes, target.remaining());
            if (!fill()) {
                return -1;
            }
        }
        int count = Math.min(target.remaining(), buffer.remaining());
        target.put(buffer.array(), buffer.position(), count);
        buffer.position(buffer.position() + count);
        return advance(count);
    }

    @Override
    public int read(long at, byte[] bytes, int offset, int length) throws IOException {
        validatePositionedReadArgs(at, bytes, offset, length);
        return read(at, ByteBuffer.wrap(bytes, offset, length));
    }

    @Override
    public int read(long at, ByteBuffer target) throws IOException {
        requireOpen();
        if (at < 0) {
            throw new EOFException(FSExceptionMessages.NEGATIVE_SEEK);
        }
        if (!target.hasRemaining()) {
            return 0;
        }
        int count = fetch(at, target);
        statistics.incrementBytesRead(count);
        return count == 0 ? -1 : count;
    }

    @Override
    public void readFully(long at, ByteBuffer target) throws IOException {
        if (target.remaining() > read(at, target)) {
            throw new EOFException(FSExceptionMessages.EOF_IN_READ_FULLY);
        }
    }

    /** The ranges are read in parallel, and may overlap. */
    @Override
    public void readVectored(List<? extends FileRange> ranges, IntFunction<ByteBuffer> allocate) throws IOException {
        requireOpen();
        for (FileRange range : ranges) {
            Preconditions.checkArgument(range.getLength() >= 0, "length is negative in %s", range);
            if (range.getOffset() < 0) {
                throw new EOFException("position is negative in range " + range);
            }
        }
        for (FileRange range : ranges) {
            ByteBuffer target = allocate.apply(range.getLength()).limit(range.getLength());
            CompletableFuture<ByteBuffer> data = new CompletableFuture<>();
            range.setData(data);
            RANGE_READERS.execute(() -> {
                try {
                    readFully(range.getOffset(), target);
                    data.complete(target.flip());
                } catch (IOException | RuntimeException e) {
                    data.completeExceptionally(e);
                }
            });
        }
    }

    @Override
    public synchronized void seek(long target) throws IOException {
        requireOpen();
        if (target < 0) {
            throw new EOFException(FSExceptionMessages.NEGATIVE_SEEK);
        }
        if (target > knownSize && target > currentSize()) {
            throw new EOFException(FSExceptionMessages.CANNOT_SEEK_PAST_EOF);
        }
        long inBuffer = buffer.position() + target - position;
        if (inBuffer >= 0 && inBuffer <= buffer.limit()) {
            buffer.position((int) inBuffer);
        } else {
            buffer.limit(0);
            fillBytes = FIRST_FILL_BYTES;
        }
        position = target;
    }

    @Override
    public synchronized long skip(long count) throws IOException {
        requireOpen();
        long size = count > knownSize - position ? currentSize() : knownSize;
        long skipped = Math.max(0, Math.min(count, size - position));
        seek(position + skipped);
        return skipped;
    }

    @Override
    public synchronized long getPos() {
        return position;
    }

    @Override
    public synchronized int available() throws IOException {
        requireOpen();
        return Ints.saturatedCast(Math.max(buffer.remaining(), knownSize - position));
    }

    /** Not needed: every read is checksummed, and the client tries the other copies itself. */
    @Override
    public boolean seekToNewSource(long target) {
        return false;
    }

    @Override
    public synchronized void unbuffer() {
        buffer = ByteBuffer.allocate(0);
        fillBytes = FIRST_FILL_BYTES;
        file.dropReadAhead();
    }

    @Override
    public boolean hasCapability(String capability) {
        return CAPABILITIES.contains(capability.toLowerCase(Locale.ROOT));
    }

    @Override
    public void close() throws IOException {
        closed = true;
        try {
            file.close();
        } catch (FsException e) {
            throw Failures.translate(e, path);
        } finally {
            cluster.forget(this);
        }
    }

    private boolean fill() throws IOException {
        int wanted = (int) Math.min(fillBytes, Math.max(FIRST_FILL_BYTES, knownSize - position));
        if (buffer.capacity() < wanted) {
            buffer = ByteBuffer.allocate(wanted);
        }
        // Emptied first, so that a failure leaves nothing stale.
        buffer.limit(0);
        buffer.limit(fetch(position, ByteBuffer.wrap(buffer.array(), 0, wanted)));
        fillBytes = Math.min(LARGEST_FILL_BYTES, 2 * fillBytes);
        return buffer.hasRemaining();
    }

    private int advance(int count) {
        position += count;
        statistics.incrementBytesRead(count);
        return count;
    }

    private int fetch(long at, ByteBuffer target) throws IOException {
        try {
            return file.read(at, target, VarveFile.STREAM_LAG);
        } catch (FsException e) {
            throw Failures.translate(e, path);
        }
    }

    private long currentSize() throws IOException {
        try {
            knownSize = file.stat().size();
            return knownSize;
        } catch (FsException e) {
            throw Failures.translate(e, path);
        }
    }

    private void requireOpen() throws IOException {
        if (closed) {
            throw new IOException(path + ": " + FSExceptionMessages.STREAM_IS_CLOSED);
        }
    }
}
