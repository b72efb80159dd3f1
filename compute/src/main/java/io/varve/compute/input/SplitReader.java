package io.varve.compute.input;

import com.google.common.base.CharMatcher;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Access;
import io.varve.compute.codec.Bzip2Blocks;
import io.varve.compute.codec.Codecs;
import io.varve.compute.sort.ByteSearch;
import io.varve.compute.task.HopelessTask;
import io.varve.compute.wire.Codec;
import io.varve.compute.wire.Split;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Locale;
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/**
 * Streams the lines that belong to a split: those whose preceding newline lies in it, and in a file's first split the
 * first line. Bytes pass unchanged and are never gathered into lines, so a line may be of any length.
 */
public final class SplitReader {
    /** A map counts as data-local when at least this share of its split came from its own host. */
    public static final double LOCAL_SHARE = 0.9;

    private static final int BUFFER_BYTES = 256 << 10;
    /** The last line usually ends soon after the split, in a chunk that may be far away. */
    private static final int FIRST_OVERHANG_BYTES = 4 << 10;
    /** A decoder keeps a header in memory, however long a damaged file makes it. */
    private static final long MAX_BYTES_WITHOUT_DATA = 24 << 20;

    private final Opener opener;
    private final List<Split> pieces;
    private final long totalBytes;
    private final byte[] buffer = new byte[BUFFER_BYTES];
    private volatile LongSupplier bytesRead = () -> 0;
    private volatile long localBytes;

    /** A file's bytes. */
    public interface Source extends Closeable {
        /** Fills the target, short only at the file's end. */
        int read(long offset, ByteBuffer target) throws IOException;

        /** How many of the bytes so far came from this host. */
        default long localBytes() {
            return 0;
        }

        @Override
        default void close() throws IOException {}
    }

    /** Opens one of a split's files. */
    public interface Opener {
        Source open(Split piece) throws IOException;
    }

    private interface Step<T> {
        T run() throws IOException;
    }

    private interface Reading {
        /** Into the buffer; -1 at the end. */
        int read(int most) throws IOException;
    }

    private interface Copy {
        void run(Source source, StoredBytes stored) throws IOException;
    }

    public SplitReader(Opener opener, Split split) {
        this.opener = opener;
        pieces = piecesOf(split);
        totalBytes = pieces.stream().mapToLong(Split::getLength).sum();
    }

    static List<Split> piecesOf(Split split) {
        return Stream.concat(Stream.of(split.toBuilder().clearMore().build()), split.getMoreList().stream())
                .toList();
    }

    public static SplitReader of(VarveFs fs, Split split) {
        return new SplitReader(piece -> open(fs, piece), split);
    }

    /** The split's files, or its one range of a file. */
    public List<Split> pieces() {
        return pieces;
    }

    public void copyTo(OutputStream out) throws IOException {
        for (Split piece : pieces) {
            copyTo(piece, out);
        }
    }

    /** A file's last line is given a newline if it has none. */
    public void copyTo(Split piece, OutputStream out) throws IOException {
        read(piece, (source, stored) -> {
            if (piece.getCodec() == Codec.BZIP2) {
                Bzip2Blocks blocks =
                        decode(piece, () -> new Bzip2Blocks(stored, piece.getOffset() == 0, piece.getLength()));
                copyLines(piece, decoded(piece, stored, blocks.own()), decoded(piece, stored, blocks.rest()), out);
            } else if (piece.getCodec() != Codec.PLAIN) {
                stored.allow(MAX_BYTES_WITHOUT_DATA);
                try (InputStream content = decode(piece, () -> Codecs.decoding(piece.getCodec(), stored))) {
                    copyLines(piece, decoded(piece, stored, content), most -> -1, out);
                }
            } else {
                long end = piece.getOffset() + piece.getLength();
                InputStream rest = new StoredBytes(source, piece, end, piece.getExact() ? end : piece.getFileBytes());
                copyLines(piece, most -> stored.read(buffer, 0, most), most -> rest.read(buffer, 0, most), out);
            }
        });
    }

    /** The piece's bytes, and nothing else. */
    public void copyStoredTo(Split piece, OutputStream out) throws IOException {
        read(piece, (source, stored) -> {
            for (int count = stored.read(buffer); count >= 0; count = stored.read(buffer)) {
                out.write(buffer, 0, count);
            }
        });
    }

    public long totalBytes() {
        return totalBytes;
    }

    /** How much of the split's own stored bytes has been read. Any thread may ask. */
    public long bytesRead() {
        return bytesRead.getAsLong();
    }

    public long localBytesRead() {
        return localBytes;
    }

    private void read(Split piece, Copy copy) throws IOException {
        try (Source source = opener.open(piece)) {
            long end = piece.getCodec() == Codec.PLAIN ? piece.getOffset() + piece.getLength() : piece.getFileBytes();
            StoredBytes stored = new StoredBytes(source, piece, piece.getOffset(), end);
            long earlier = bytesRead();
            bytesRead = () -> earlier + Math.min(piece.getLength(), stored.position() - piece.getOffset());
            try {
                copy.run(source, stored);
            } finally {
                localBytes = localBytesRead() + Math.min(source.localBytes(), bytesRead() - earlier);
            }
        }
    }

    private void copyLines(Split piece, Reading own, Reading rest, OutputStream out) throws IOException {
        boolean started = piece.getOffset() == 0 || piece.getExact();
        byte last = '\n';
        for (int count = own.read(buffer.length); count >= 0; count = own.read(buffer.length)) {
            int from = started ? 0 : endOfLine(count);
            started = from >= 0;
            if (started && count > 0) {
                out.write(buffer, from, count - from);
                last = buffer[count - 1];
            }
        }
        for (int count = started ? rest.read(FIRST_OVERHANG_BYTES) : -1; count >= 0; count = rest.read(buffer.length)) {
            int lineEnd = endOfLine(count);
            out.write(buffer, 0, lineEnd < 0 ? count : lineEnd);
            if (lineEnd >= 0) {
                return;
            }
            last = count > 0 ? buffer[count - 1] : last;
        }
        if (last != '\n') {
            out.write('\n');
        }
    }

    /** The index after the first newline, or -1. */
    private int endOfLine(int count) {
        int newline = ByteSearch.indexOf(buffer, 0, count, (byte) '\n');
        return newline < 0 ? -1 : newline + 1;
    }

    private Reading decoded(Split piece, StoredBytes stored, InputStream content) {
        return most -> {
            stored.allow(MAX_BYTES_WITHOUT_DATA);
            return decode(piece, () -> content.read(buffer, 0, most));
        };
    }

    /** What goes wrong in reading the stored bytes is an FsException; all else is the decoder's verdict. */
    private static <T> T decode(Split piece, Step<T> step) throws IOException {
        try {
            return step.run();
        } catch (FsException e) {
            throw e;
        } catch (IOException | RuntimeException e) {
            String reason = e instanceof EOFException || e.getMessage() == null ? "It ends early" : e.getMessage();
            throw new HopelessTask("The input %s is truncated, damaged or not %s: %s."
                    .formatted(
                            piece.getPath().toStringUtf8(),
                            piece.getCodec().name().toLowerCase(Locale.ROOT),
                            CharMatcher.is('.').trimTrailingFrom(reason)));
        }
    }

    private static Source open(VarveFs fs, Split piece) throws IOException {
        VarveFile file = naming(piece, () -> fs.open(piece.getFile(), Access.READ));
        file.stopReadAheadAt(piece.getOffset() + piece.getLength());
        return new Source() {
            @Override
            public int read(long offset, ByteBuffer target) throws IOException {
                return naming(piece, () -> file.read(offset, target, ChronoUnit.FOREVER.getDuration()));
            }

            @Override
            public long localBytes() {
                return file.localBytesRead();
            }

            @Override
            public void close() throws IOException {
                file.close();
            }
        };
    }

    private static <T> T naming(Split piece, Step<T> step) throws IOException {
        try {
            return step.run();
        } catch (FsException e) {
            throw e.code() == Code.EINTR
                    ? e
                    : FsException.of(e.code(), "%s: %s", piece.getPath().toStringUtf8(), e.getMessage());
        }
    }
}
