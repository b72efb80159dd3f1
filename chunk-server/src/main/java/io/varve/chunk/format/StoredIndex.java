package io.varve.chunk.format;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The list of frame sizes that ends a sealed file. It only saves reading: the frames say the same themselves. */
final class StoredIndex {
    private StoredIndex() {}

    /** The frames must lie back to back from the start of the chunk. */
    static ByteBuffer encode(FileKey key, List<Frame> frames, long position) {
        ByteBuffer bytes = ByteBuffer.allocate(frames.size() * Integer.BYTES + FileKey.TRAILER_BYTES);
        frames.forEach(frame -> bytes.putInt(frame.size()));
        bytes.putInt(frames.size());
        return bytes.putInt(key.placedCrc(position, bytes.slice(0, bytes.position())))
                .flip();
    }

    /** Null if it is missing or damaged. */
    static @Nullable FrameIndex read(FileKey key, FileChannel channel) throws IOException {
        long size = channel.size();
        long room = size - FileKey.FILE_HEADER_BYTES - FileKey.TRAILER_BYTES;
        if (room < 0) {
            return null;
        }
        ByteBuffer trailer = FileBytes.readOrZeros(channel, size - FileKey.TRAILER_BYTES, FileKey.TRAILER_BYTES);
        int count = trailer.getInt(0);
        if (count < 0 || count > room / (FileKey.FRAME_HEADER_BYTES + Integer.BYTES)) {
            return null;
        }
        long position = size - FileKey.TRAILER_BYTES - (long) count * Integer.BYTES;
        ByteBuffer sizes = FileBytes.readOrZeros(channel, position, (count + 1) * Integer.BYTES);
        if (key.placedCrc(position, sizes.duplicate()) != trailer.getInt(Integer.BYTES)) {
            return null;
        }
        FrameIndex index = new FrameIndex(key);
        for (int i = 0; i < count; i++) {
            index.add(new Frame(index.end(), sizes.getInt(), index.endPosition(), key.isEncrypted()));
        }
        return index.endPosition() == position ? index : null;
    }
}
