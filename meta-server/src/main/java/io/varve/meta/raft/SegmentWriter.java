package io.varve.meta.raft;

import io.varve.protocol.daemon.DurableFiles;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.apache.ratis.proto.RaftProtos.LogEntryProto;

/** Adds entries to the log, each synced, and begins a new segment when one is full. For one thread at a time. */
final class SegmentWriter implements AutoCloseable {
    static final int SEGMENT_BYTES = 8 << 20;
    /** Entries replace zeros that were laid ahead of them, so that a sync need not record a new file size. */
    private static final int PADDING_BYTES = 256 << 10;

    private final Path groupFolder;
    private Segment segment;
    private FileChannel channel;
    private long position;
    private long paddedTo;

    SegmentWriter(Path groupFolder, long firstIndex) throws IOException {
        this.groupFolder = groupFolder;
        begin(firstIndex);
    }

    void append(LogEntryProto entry) throws IOException {
        if (position >= SEGMENT_BYTES) {
            channel.close();
            segment.finish(entry.getIndex() - 1);
            begin(entry.getIndex());
        }
        append(Segment.encode(entry));
    }

    @Override
    public void close() throws IOException {
        channel.close();
    }

    private void begin(long firstIndex) throws IOException {
        segment = Segment.startingAt(groupFolder, firstIndex);
        channel = FileChannel.open(segment.file(), StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE);
        position = 0;
        paddedTo = 0;
        append(Segment.HEADER.asReadOnlyByteBuffer());
        DurableFiles.sync(Segment.folderOf(groupFolder));
    }

    private void append(ByteBuffer bytes) throws IOException {
        long end = position + bytes.remaining();
        if (end > paddedTo) {
            write(ByteBuffer.allocate((int) (end - paddedTo) + PADDING_BYTES), paddedTo);
            paddedTo = end + PADDING_BYTES;
        }
        write(bytes, position);
        channel.force(false);
        position = end;
    }

    private void write(ByteBuffer bytes, long at) throws IOException {
        while (bytes.hasRemaining()) {
            channel.write(bytes, at + bytes.position());
        }
    }
}
