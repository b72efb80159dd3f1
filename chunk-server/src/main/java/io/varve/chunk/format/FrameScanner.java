package io.varve.chunk.format;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** Finds a file's frames by their headers. Where one is damaged, it searches on for the next. */
final class FrameScanner {
    private static final int WINDOW_BYTES = 64 << 10;

    private FrameScanner() {}

    static FrameIndex scan(FileKey key, FileChannel channel) throws IOException {
        FrameIndex index = new FrameIndex(key);
        long size = channel.size();
        ByteBuffer window = ByteBuffer.allocate(0);
        long windowPosition = 0;
        for (long position = FileKey.FILE_HEADER_BYTES; position + FileKey.FRAME_HEADER_BYTES <= size; ) {
            if (position + FileKey.FRAME_HEADER_BYTES > windowPosition + window.limit()) {
                windowPosition = position;
                window = FileBytes.readOrZeros(channel, position, (int) Math.min(WINDOW_BYTES, size - position));
            }
            Frame frame = key.parseFrame(window, (int) (position - windowPosition), position);
            if (frame == null || frame.size() == 0 || frame.offset() < index.end()) {
                position++;
            } else if (frame.endPosition() > size) {
                break;
            } else {
                index.add(frame);
                position = frame.endPosition();
            }
        }
        return index;
    }
}
