package io.varve.compute.stream;

import io.varve.compute.job.ScratchSpace;
import io.varve.compute.scratch.ScratchFile;
import io.varve.compute.scratch.ScratchFolder;
import io.varve.compute.scratch.ScratchPath;
import io.varve.compute.scratch.ScratchStreams;
import io.varve.compute.sort.ByteSearch;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Splits bytes into lines. The first 1 MiB of a line is held in memory, and any more is spilled to a file. */
final class LineStream extends OutputStream {
    static final int HEAD_BYTES = 1 << 20;

    private final Sink sink;
    private final ScratchFolder scratch;
    /** The start of a line that the last write left unfinished. */
    private final LineBuffer head = new LineBuffer();

    private @Nullable Tail tail;

    /** Receives each line without its newline. The tail is null unless the line was too long for memory. */
    interface Sink {
        void line(byte[] bytes, int from, int to, @Nullable Tail tail) throws IOException;
    }

    /** The rest of a long line. */
    static final class Tail {
        private final Path path;
        private final ScratchFile file;
        private long length;

        private Tail(ScratchPath place) throws IOException {
            path = place.path();
            file = place.create();
        }

        long length() {
            return length;
        }

        InputStream open() throws IOException {
            return ScratchStreams.reading(file);
        }

        void copyTo(OutputStream target) throws IOException {
            open().transferTo(target);
        }
    }

    LineStream(Sink sink, ScratchFolder scratch) {
        this.sink = sink;
        this.scratch = scratch;
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        int end = offset + length;
        for (int start = offset; start < end; ) {
            int newline = ByteSearch.indexOf(bytes, start, end, (byte) '\n');
            if (newline < 0) {
                carry(bytes, start, end);
                return;
            } else if (head.size() == 0 && newline - start <= HEAD_BYTES) {
                sink.line(bytes, start, newline, null);
            } else {
                carry(bytes, start, newline);
                endCarried();
            }
            start = newline + 1;
        }
    }

    /** Drops an unterminated last line. Every writer ends its last line unless it has failed. */
    @Override
    public void close() throws IOException {
        Tail unfinished = tail;
        tail = null;
        if (unfinished != null) {
            unfinished.file.close();
            Files.delete(unfinished.path);
        }
    }

    private void carry(byte[] bytes, int from, int to) throws IOException {
        int kept = Math.min(to - from, HEAD_BYTES - head.size());
        head.add(bytes, from, from + kept);
        if (from + kept < to) {
            ScratchSpace.require(scratch.path());
            tail = tail != null ? tail : new Tail(scratch.resolveUnique("line"));
            tail.file.append(bytes, from + kept, to - from - kept);
            tail.length += to - from - kept;
        }
    }

    private void endCarried() throws IOException {
        sink.line(head.bytes(), 0, head.size(), tail);
        head.clear();
        close();
    }
}
