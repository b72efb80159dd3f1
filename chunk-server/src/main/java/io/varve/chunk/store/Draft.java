package io.varve.chunk.store;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.PageCache;
import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.NewFrame;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Damage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A sealed copy in the making, out of sight until {@link CopyChanges#install}. Closing it earlier deletes it. */
public final class Draft implements AutoCloseable {
    /** Keeps the last sync short, since the syncs of writers on the same disk would queue behind it. */
    private static final int WRITE_BACK_BYTES = 4 << 20;

    private final long chunk;
    private final Disk disk;
    private final boolean fromReserve;
    private final long key;
    private final Path path;
    private final ChunkFile file;
    private final RangeSet<Long> bad = TreeRangeSet.create();
    private long writtenBackTo;

    /** Only a draft that replaces a copy may use the reserve, since it gives the space back. */
    public Draft(long chunk, Disk disk, boolean fromReserve) throws FsException {
        this.chunk = chunk;
        this.disk = disk;
        this.fromReserve = fromReserve;
        path = disk.newDraftPath();
        key = disk.keys().addNewFile();
        try {
            file = ChunkFile.create(path, disk.key(chunk, key));
        } catch (IOException e) {
            disk.keys().removeFile(key);
            throw disk.explain(e);
        }
    }

    /** Adds frames from the offset on. What lies between the draft's end and there is recorded as reclaimed. */
    public void add(long offset, List<NewFrame> frames) throws FsException {
        long bytes = file.fileBytes(frames);
        try {
            disk.claim(bytes, fromReserve);
            try {
                reclaimTo(offset);
                file.append(frames);
            } finally {
                disk.unclaim(bytes);
            }
        } catch (IOException e) {
            throw disk.explain(e);
        }
        if (file.endPosition() - writtenBackTo >= WRITE_BACK_BYTES) {
            PageCache.startWriting(path, writtenBackTo, file.endPosition());
            writtenBackTo = file.endPosition();
        }
    }

    /** Stands in for bytes that no copy has, with blocks that fail their checksums, so that no reader takes them for data. */
    public void addLost(Range<Long> lost) throws FsException {
        for (long at = lost.lowerEndpoint(); at < lost.upperEndpoint(); at = length()) {
            int length = (int) Math.min(Checksums.MAX_FRAME_BYTES, lost.upperEndpoint() - at);
            ByteBuf zeros = Unpooled.wrappedBuffer(new byte[length]);
            List<Integer> failing =
                    Checksums.of(zeros, 0, length).stream().map(sum -> ~sum).toList();
            add(at, List.of(NewFrame.of(zeros, 0, length, failing)));
        }
        bad.add(lost);
    }

    /** Notes that blocks which have been added fail their checksums. */
    public void markBad(RangeSet<Long> blocks) {
        bad.addAll(blocks);
    }

    public Damage damage() {
        return Damage.newBuilder().addAllBad(Ranges.toWire(bad)).build();
    }

    public long length() {
        return file.length();
    }

    @Override
    public void close() throws FsException {
        file.release();
        try {
            Files.deleteIfExists(path);
            disk.keys().removeFile(key);
        } catch (IOException e) {
            throw disk.explain(e);
        }
    }

    long chunk() {
        return chunk;
    }

    Disk disk() {
        return disk;
    }

    long key() {
        return key;
    }

    Path path() {
        return path;
    }

    /** Ends it at the length, and syncs it. Returns the file's size. */
    long finish(long length) throws FsException {
        try {
            reclaimTo(length);
            long bytes = file.finish(length);
            disk.sync(file);
            return bytes;
        } catch (IOException e) {
            throw disk.explain(e);
        }
    }

    private void reclaimTo(long offset) throws IOException {
        while (file.length() < offset) {
            file.appendGone((int) Math.min(Integer.MAX_VALUE, offset - file.length()));
        }
    }
}
