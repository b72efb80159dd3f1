package io.varve.meta.raft;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import io.varve.protocol.daemon.DurableFiles;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.apache.ratis.proto.RaftProtos.LogEntryProto;

/**
 * One file of the log, in Ratis's format: a header, then entries (a varint length, the bytes, a CRC32C of both), then
 * zeros.
 *
 * @param last negative while it is being written
 */
record Segment(Path file, long first, long last) {
    static final ByteString HEADER = ByteString.copyFromUtf8("RaftLog1");

    private static final Pattern NAME = Pattern.compile("log_(?:inprogress_([0-9]+)|([0-9]+)-([0-9]+))");

    interface Visitor {
        void visit(LogEntryProto entry) throws IOException;
    }

    static Path folderOf(Path groupFolder) {
        return groupFolder.resolve("current");
    }

    static Segment startingAt(Path groupFolder, long first) {
        return new Segment(folderOf(groupFolder).resolve("log_inprogress_" + first), first, -1);
    }

    /** Oldest first. */
    static List<Segment> list(Path groupFolder) throws IOException {
        List<Segment> segments = new ArrayList<>();
        if (Files.isDirectory(folderOf(groupFolder))) {
            try (Stream<Path> files = Files.list(folderOf(groupFolder))) {
                files.forEach(file -> {
                    Matcher name = NAME.matcher(file.getFileName().toString());
                    if (name.matches()) {
                        segments.add(
                                name.group(1) != null
                                        ? new Segment(file, Long.parseLong(name.group(1)), -1)
                                        : new Segment(
                                                file, Long.parseLong(name.group(2)), Long.parseLong(name.group(3))));
                    }
                });
            }
        }
        segments.sort(Comparator.comparingLong(Segment::first));
        return segments;
    }

    static ByteBuffer encode(LogEntryProto entry) throws IOException {
        byte[] content = entry.toByteArray();
        int covered = CodedOutputStream.computeByteArraySizeNoTag(content);
        byte[] bytes = new byte[covered + Integer.BYTES];
        CodedOutputStream.newInstance(bytes).writeByteArrayNoTag(content);
        return ByteBuffer.wrap(bytes).putInt(covered, checksum(bytes, 0, covered));
    }

    static int checksum(byte[] bytes, int start, int length) {
        CRC32C crc = new CRC32C();
        crc.update(bytes, start, length);
        return (int) crc.getValue();
    }

    boolean isOpen() {
        return last < 0;
    }

    /** The file must have passed {@link LogCheck}. */
    void forEachEntry(Visitor visitor) throws IOException {
        byte[] bytes = Files.readAllBytes(file);
        CodedInputStream in = CodedInputStream.newInstance(bytes);
        in.skipRawBytes(Math.min(bytes.length, HEADER.size()));
        while (!in.isAtEnd() && bytes[in.getTotalBytesRead()] != 0) {
            visitor.visit(LogEntryProto.parseFrom(in.readByteArray()));
            in.skipRawBytes(Integer.BYTES);
        }
    }

    /** Syncs an open segment and gives it its final name. One with no entry is deleted. */
    void finish(long lastIndex) throws IOException {
        if (lastIndex < first) {
            Files.delete(file);
        } else {
            DurableFiles.publish(file, file.resolveSibling("log_" + first + "-" + lastIndex));
        }
    }
}
