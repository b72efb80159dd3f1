package io.varve.chunk.format;

import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * What ties the bytes of a chunk file to their chunk and their place, and the encoding of the records that carry it.
 * docs/chunk-format.md describes them.
 *
 * @param marker starts every frame. It is random and never leaves the server, so users' bytes cannot pose as a frame.
 * @param cipher null for a plain file
 */
public record FileKey(
        UUID cluster, long chunk, long marker, @Nullable BlockCipher cipher) {
    /** Of a plain file, and of the data folder. */
    public static final int VERSION = 1;

    private static final int ENCRYPTED_VERSION = 2;

    public static final int FILE_HEADER_BYTES = 48;

    static final int FRAME_HEADER_BYTES = 24;
    static final int TRAILER_BYTES = 8;
    /** "VARVECHK" */
    private static final long MAGIC = 0x5641_5256_4543_484bL;

    public FileKey(UUID cluster, long chunk, long marker) {
        this(cluster, chunk, marker, null);
    }

    boolean isEncrypted() {
        return cipher != null;
    }

    ByteBuffer fileHeader() {
        ByteBuffer header = ByteBuffer.allocate(FILE_HEADER_BYTES)
                .putLong(MAGIC)
                .putInt(version())
                .putLong(cluster.getMostSignificantBits())
                .putLong(cluster.getLeastSignificantBits())
                .putLong(chunk)
                .putLong(marker);
        return header.putInt(crc(header.slice(0, header.position()))).flip();
    }

    /** The key that a file's header holds, or null if the header is torn or damaged. */
    @Nullable
    FileKey parse(ByteBuffer header, Path file) throws FsException {
        int covered = FILE_HEADER_BYTES - Integer.BYTES;
        if (header.remaining() < FILE_HEADER_BYTES
                || header.getLong(0) != MAGIC
                || header.getInt(covered) != crc(header.slice(0, covered))) {
            return null;
        }
        if (header.getInt(8) != version()) {
            throw FsException.of(
                    Code.CHUNK_DAMAGED, "%s has format %d, and its name says %d.", file, header.getInt(8), version());
        }
        return new FileKey(
                new UUID(header.getLong(12), header.getLong(20)), header.getLong(28), header.getLong(36), cipher);
    }

    /** The header of the frame, followed by its checksums. */
    ByteBuffer frameHead(Frame frame, List<Integer> checksums) {
        ByteBuffer head = ByteBuffer.allocate(FRAME_HEADER_BYTES + checksums.size() * Integer.BYTES)
                .putLong(marker)
                .putLong(frame.offset())
                .putInt(frame.size());
        head.putInt(placedCrc(frame.position(), head.slice(0, head.position())));
        long blockOffset = frame.offset();
        for (int checksum : checksums) {
            head.putInt(mask(checksum, blockOffset));
            blockOffset += Checksums.BLOCK_BYTES;
        }
        return head.flip();
    }

    /** The frame whose header is at this index of the buffer and this position of the file, if there is one. */
    @Nullable
    Frame parseFrame(ByteBuffer bytes, int index, long position) {
        int covered = FRAME_HEADER_BYTES - Integer.BYTES;
        if (bytes.getLong(index) != marker
                || bytes.getInt(index + covered) != placedCrc(position, bytes.slice(index, covered))) {
            return null;
        }
        return new Frame(bytes.getLong(index + 8), bytes.getInt(index + 16), position, isEncrypted());
    }

    /** Its own inverse. It keeps a block that the disk returns from the wrong place, checksum and all, from passing. */
    int mask(int checksum, long blockOffset) {
        return Checksums.mask(checksum, chunk, blockOffset);
    }

    /** A checksum that holds only in this chunk's file, and at this position. */
    int placedCrc(long position, ByteBuffer bytes) {
        return crc(
                ByteBuffer.allocate(3 * Long.BYTES)
                        .putLong(marker)
                        .putLong(chunk)
                        .putLong(position)
                        .flip(),
                bytes);
    }

    private int version() {
        return isEncrypted() ? ENCRYPTED_VERSION : VERSION;
    }

    private static int crc(ByteBuffer... parts) {
        CRC32C crc = new CRC32C();
        for (ByteBuffer part : parts) {
            crc.update(part);
        }
        return (int) crc.getValue();
    }
}
