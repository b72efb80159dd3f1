package io.varve.chunk.format;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.netty.buffer.ByteBuf;
import io.netty.util.AbstractReferenceCounted;
import io.netty.util.IllegalReferenceCountException;
import io.netty.util.ReferenceCounted;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.SharedCopy;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The descriptor and index of one copy's file, closed when its last user releases it. Any number of threads may read
 * while one writes. A thread that uses it must not be interrupted, since that would close it for all.
 */
public final class ChunkFile extends AbstractReferenceCounted implements AutoCloseable {
    /** Stands for the length of a copy that is not sealed. */
    public static final long UNSEALED = -1;

    private static final int MAX_SHARED_FRAMES = 4096;
    private static final Logger LOG = LoggerFactory.getLogger(ChunkFile.class);

    private final FileChannel channel;
    private final FileKey key;
    private final FrameIndex index;
    private final long sealedLength;
    private final boolean flawed;

    private ChunkFile(FileChannel channel, FileKey key, FrameIndex index, long sealedLength, boolean flawed) {
        this.channel = channel;
        this.key = key;
        this.index = index;
        this.sealedLength = sealedLength;
        this.flawed = flawed;
    }

    /** Fails if the file exists. */
    public static ChunkFile create(Path path, FileKey key) throws IOException {
        FileChannel channel = FileChannel.open(
                path, StandardOpenOption.CREATE_NEW, StandardOpenOption.READ, StandardOpenOption.WRITE);
        try {
            FileBytes.write(channel, 0, key.fileHeader());
            return new ChunkFile(channel, key, new FrameIndex(key), UNSEALED, false);
        } catch (IOException e) {
            channel.close();
            throw e;
        }
    }

    /** The expected key's marker is used only if the file's header, which has its own, is damaged. */
    public static ChunkFile open(Path path, FileKey expected, long sealedLength) throws IOException {
        boolean sealed = sealedLength != UNSEALED;
        FileChannel channel = sealed
                ? FileChannel.open(path, StandardOpenOption.READ)
                : FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE);
        try {
            FileKey found = expected.parse(FileBytes.readOrZeros(channel, 0, FileKey.FILE_HEADER_BYTES), path);
            FileKey key = found != null ? found : expected;
            if (key.chunk() != expected.chunk() || !key.cluster().equals(expected.cluster())) {
                throw FsException.of(
                        Code.CHUNK_DAMAGED, "%s holds chunk %016x of cluster %s.", path, key.chunk(), key.cluster());
            }
            FrameIndex stored = sealed ? StoredIndex.read(key, channel) : null;
            FrameIndex index = stored != null ? stored : FrameScanner.scan(key, channel);
            return new ChunkFile(channel, key, index, sealedLength, found == null || (sealed && stored == null));
        } catch (IOException e) {
            channel.close();
            throw e;
        }
    }

    /** Where the copy ends. If it is not sealed, the last frames may be torn; no commit names those. */
    public long length() {
        return sealedLength != UNSEALED ? sealedLength : index.end();
    }

    public int frameCount() {
        return index.count();
    }

    /** Where the last frame ends in the file. */
    public long endPosition() {
        return index.endPosition();
    }

    public int memoryBytes() {
        return index.memoryBytes();
    }

    /** Whether the file's header or stored index is damaged, which need not cost any data. */
    public boolean isFlawed() {
        return flawed;
    }

    /** Adds the frames in one gathering write. If it fails, none of them counts. */
    public void append(List<NewFrame> added) throws IOException {
        BlockCipher cipher = key.cipher();
        if (cipher != null) {
            appendEncrypted(added, cipher.begin());
            return;
        }
        List<ByteBuffer> parts = new ArrayList<>();
        List<Frame> frames = new ArrayList<>();
        long offset = index.end();
        long position = index.endPosition();
        for (NewFrame next : added) {
            Frame frame = new Frame(offset, next.length(), position, false);
            frames.add(frame);
            parts.add(key.frameHead(frame, next.checksums()));
            parts.addAll(next.data());
            offset = frame.end();
            position = frame.endPosition();
        }
        FileBytes.write(channel, index.endPosition(), parts.toArray(ByteBuffer[]::new));
        frames.forEach(index::add);
    }

    private void appendEncrypted(List<NewFrame> added, BlockCipher.Pass pass) throws IOException {
        List<Frame> frames = new ArrayList<>();
        ByteBuf stored = Transport.BUFFERS.directBuffer(Math.toIntExact(fileBytes(added)));
        try {
            long offset = index.end();
            for (NewFrame next : added) {
                Frame frame = new Frame(offset, next.length(), index.endPosition() + stored.writerIndex(), true);
                frames.add(frame);
                stored.writeBytes(key.frameHead(frame, List.of()));
                pass.encrypt(offset, next, stored);
                offset = frame.end();
            }
            FileBytes.write(channel, index.endPosition(), stored.nioBuffer());
        } finally {
            stored.release();
        }
        frames.forEach(index::add);
    }

    /** What these frames would add to the file. */
    public long fileBytes(List<NewFrame> added) {
        long bytes = 0;
        for (NewFrame frame : added) {
            bytes += frameBytes(frame.length());
        }
        return bytes;
    }

    /** About how much larger the file would be if it were encrypted. */
    public long growthIfEncrypted() {
        return key.isEncrypted()
                ? 0
                : (endPosition() / Checksums.BLOCK_BYTES + frameCount()) * (BlockCipher.OVERHEAD_BYTES - Integer.BYTES);
    }

    /** Where in the file the stored block that holds this byte begins. */
    public long positionOfBlock(long offset) throws FsException {
        return frames(offset, offset + 1).get(0).blocks(offset, offset + 1).dataPosition();
    }

    /** Writes zeros after the last frame, for later frames to replace. */
    public void pad(int length) throws IOException {
        FileBytes.write(channel, index.endPosition(), ByteBuffer.allocate(length));
    }

    /** Records that the next bytes of the chunk have been reclaimed. */
    public void appendGone(int length) throws IOException {
        Frame frame = new Frame(index.end(), -length, index.endPosition(), key.isEncrypted());
        FileBytes.write(channel, frame.position(), key.frameHead(frame, List.of()));
        index.add(frame);
    }

    /** Cuts off the frames past the length and adds the stored index, without syncing. Returns the file's size. */
    public long finish(long length) throws IOException {
        List<Frame> kept = frames(0, length);
        long position = kept.isEmpty()
                ? FileKey.FILE_HEADER_BYTES
                : kept.get(kept.size() - 1).endPosition();
        channel.truncate(position);
        FileBytes.write(channel, position, StoredIndex.encode(key, kept, position));
        return channel.size();
    }

    public void sync() throws IOException {
        channel.force(false);
    }

    /** Fails with CHUNK_ABSENT or CHUNK_DAMAGED unless there is a frame for every byte up to the length. */
    public void requireFrames(long length) throws FsException {
        frames(0, length);
    }

    /** The parts of the range [from, to) whose frames have been lost to damage, or that lie past the copy's end. */
    public RangeSet<Long> missing(long from, long to) {
        RangeSet<Long> missing = index.gaps(from, to);
        missing.addAll(Ranges.between(Math.max(from, length()), to));
        return missing;
    }

    /** The whole blocks that hold what is left of these ranges, which must end within the copy. */
    public RangeSet<Long> blocksHolding(RangeSet<Long> ranges) throws FsException {
        RangeSet<Long> held = TreeRangeSet.create();
        for (Range<Long> range : ranges.asRanges()) {
            for (Frame frame : frames(range.lowerEndpoint(), range.upperEndpoint())) {
                if (!frame.isGone()) {
                    Frame.Blocks blocks = frame.blocks(range.lowerEndpoint(), range.upperEndpoint());
                    held.add(Range.closedOpen(blocks.offset(), blocks.offset() + blocks.length()));
                }
            }
        }
        return held;
    }

    /** How much of the file goes to the data in these ranges, with its headers and checksums. */
    public long fileBytesFor(RangeSet<Long> ranges) throws FsException {
        long bytes = FileKey.FILE_HEADER_BYTES + FileKey.TRAILER_BYTES;
        for (Range<Long> range : ranges.asRanges()) {
            // For the record of the reclaimed range beside it.
            bytes += FileKey.FRAME_HEADER_BYTES + Integer.BYTES;
            for (Frame frame : frames(range.lowerEndpoint(), range.upperEndpoint())) {
                long length =
                        Math.min(frame.end(), range.upperEndpoint()) - Math.max(frame.offset(), range.lowerEndpoint());
                bytes += frameBytes((int) length) + Integer.BYTES;
            }
        }
        return bytes;
    }

    /** Whether the frames' own headers say what the index does. */
    public boolean headersMatchIndex() throws IOException {
        FrameIndex scanned = FrameScanner.scan(key, channel);
        return scanned.count() == index.count()
                && IntStream.range(0, index.count())
                        .allMatch(i -> scanned.get(i).equals(index.get(i)));
    }

    /**
     * Only the frames around the offset in a chunk of very many, since a client keeps the lists of many chunks. None of an
     * encrypted file, so that the client asks the server.
     */
    public SharedCopy describeFrames(Path path, long offset) {
        SharedCopy.Builder shared =
                SharedCopy.newBuilder().setPath(path.toAbsolutePath().toString());
        index.around(offset, MAX_SHARED_FRAMES).stream()
                .filter(frame -> !frame.isGone() && !frame.encrypted())
                .forEach(frame -> shared.addOffsets(frame.offset())
                        .addLengths(frame.length())
                        .addPositions(frame.checksumPosition()));
        return shared.build();
    }

    /** False if the file has been closed. */
    public boolean tryRetain() {
        try {
            retain();
            return true;
        } catch (IllegalReferenceCountException e) {
            return false;
        }
    }

    /** Releases one reference. */
    @Override
    public void close() {
        release();
    }

    @Override
    public ReferenceCounted touch(Object hint) {
        return this;
    }

    @Override
    protected void deallocate() {
        try {
            channel.close();
        } catch (IOException e) {
            LOG.warn("Cannot close the file of chunk {}: {}", HexFormat.of().toHexDigits(key.chunk()), e.toString());
        }
    }

    private long frameBytes(int length) {
        return new Frame(0, length, 0, key.isEncrypted()).endPosition();
    }

    FileChannel channel() {
        return channel;
    }

    FileKey key() {
        return key;
    }

    List<Frame> frames(long from, long to) throws FsException {
        if (to > length()) {
            throw FsException.of(
                    Code.CHUNK_ABSENT,
                    "The copy of chunk %016x ends at byte %d, before %d.",
                    key.chunk(),
                    length(),
                    to);
        }
        List<Frame> frames = index.covering(from, to);
        if (frames == null) {
            throw FsException.of(
                    Code.CHUNK_DAMAGED,
                    "The copy of chunk %016x has lost a frame between bytes %d and %d.",
                    key.chunk(),
                    from,
                    to);
        }
        return frames;
    }
}
