package io.varve.compute.codec;

import java.io.ByteArrayInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorInputStream;
import org.jspecify.annotations.Nullable;

/**
 * Reads a split of a bzip2 file. Each bzip2 block starts with a 48-bit marker, which need not be byte-aligned. Each
 * block is extracted, wrapped as a complete bzip2 stream, and decoded by the library.
 *
 * <p>The marker can also occur by chance inside a block, so a reader that starts mid-file skips markers at which no
 * block decodes. If a skipped block was really damaged, the previous split's reader reports it, because that one reads
 * on into the next block to finish its last record.
 */
public final class Bzip2Blocks {
    private static final long BLOCK_MARK = 0x314159265359L;
    private static final long END_MARK = 0x177245385090L;
    private static final int MARK_BITS = 48;
    private static final int CRC_BITS = 32;
    /** "BZh9". The digit is the maximum block size, and 9, the largest, can decode any block. */
    private static final long HEADER = 0x425A6839L;

    private static final int HEADER_BITS = 32;
    /** A block has at most 900,000 symbols of at most 20 bits, and its tables. */
    private static final long MAX_BLOCK_BITS = 20_000_000;

    private static final int MAX_CHANCE_MARKS = 4;
    private static final int READ_BYTES = 64 << 10;

    private final InputStream stored;
    private final long ownBits;
    private byte[] window = new byte[READ_BYTES];
    private long windowStart;
    private int windowBytes;
    /** The bit offset of the next block or end-of-stream marker, or -1 at the end of the file. */
    private long next;

    private InputStream block = InputStream.nullInputStream();
    private boolean lookingForFirst;

    /** {@code stored} must start at the split's first byte and continue to the end of the file. */
    public Bzip2Blocks(InputStream stored, boolean atFileStart, long rangeBytes) throws IOException {
        this.stored = stored;
        ownBits = rangeBytes * Byte.SIZE;
        lookingForFirst = !atFileStart;
        next = atFileStart ? afterHeader(0) : findMark(0, ownBits);
    }

    /** The decoded content of the blocks that start within the split. */
    public InputStream own() {
        return new Content(ownBits);
    }

    /** The decoded content of the blocks after the split. */
    public InputStream rest() {
        return new Content(Long.MAX_VALUE);
    }

    private boolean advance(long limit) throws IOException {
        while (next >= 0 && next < limit) {
            forgetBefore(next / Byte.SIZE);
            if (lookingForFirst) {
                lookingForFirst = bits(next, MARK_BITS) != BLOCK_MARK || openBlock() != null;
                if (!lookingForFirst) {
                    return true;
                }
                next = findMark(next + 1, ownBits);
            } else if (bits(next, MARK_BITS) == END_MARK) {
                bits(next + MARK_BITS, CRC_BITS);
                long end = (next + MARK_BITS + CRC_BITS + Byte.SIZE - 1) / Byte.SIZE;
                next = has(end) ? afterHeader(end * Byte.SIZE) : -1;
            } else {
                IOException failure = openBlock();
                if (failure != null) {
                    throw failure;
                }
                return true;
            }
        }
        return false;
    }

    private long afterHeader(long at) throws IOException {
        long header = bits(at, HEADER_BITS);
        long mark = header > HEADER - 9 && header <= HEADER ? bits(at + HEADER_BITS, MARK_BITS) : 0;
        if (mark != BLOCK_MARK && mark != END_MARK) {
            throw new IOException("It has bytes that are not bzip2");
        }
        return at + HEADER_BITS;
    }

    /**
     * Opens the block at the next marker. Returns null on success, and otherwise the reason why it cannot be decoded.
     */
    private @Nullable IOException openBlock() throws IOException {
        IOException failure = null;
        long end = next + MARK_BITS + CRC_BITS - 1;
        for (int tries = 0; tries <= MAX_CHANCE_MARKS; tries++) {
            end = findMark(end + 1, next + MAX_BLOCK_BITS);
            if (end < 0) {
                break;
            }
            InputStream wrapped = wrap(next, end);
            try {
                // The constructor reads the whole block, so it fails if "end" was only a chance occurrence of the
                // marker.
                block = new BZip2CompressorInputStream(wrapped);
                next = end;
                return null;
            } catch (IOException | RuntimeException e) {
                failure = new IOException("A block is damaged", e);
            }
        }
        return failure != null ? failure : new EOFException();
    }

    private InputStream wrap(long start, long end) throws IOException {
        int whole = (int) ((end - start) / Byte.SIZE);
        int odd = (int) ((end - start) % Byte.SIZE);
        byte[] file = new byte[(HEADER_BITS + MARK_BITS + CRC_BITS) / Byte.SIZE + whole + 1];
        long at = put(file, 0, HEADER, HEADER_BITS);
        int from = (int) (start / Byte.SIZE - windowStart);
        int shift = (int) (Byte.SIZE - start % Byte.SIZE);
        for (int i = 0; i < whole; i++) {
            int pair = (window[from + i] << Byte.SIZE) | Byte.toUnsignedInt(window[from + i + 1]);
            file[HEADER_BITS / Byte.SIZE + i] = (byte) (pair >> shift);
        }
        at = put(file, at + (long) whole * Byte.SIZE, bits(end - odd, odd), odd);
        // With one block, the stream's checksum is that block's.
        put(file, put(file, at, END_MARK, MARK_BITS), bits(start + MARK_BITS, CRC_BITS), CRC_BITS);
        return new ByteArrayInputStream(file);
    }

    private static long put(byte[] target, long start, long value, int count) {
        for (int i = 0; i < count; i++) {
            long bit = (value >>> (count - 1 - i)) & 1;
            target[(int) ((start + i) / Byte.SIZE)] |= (byte) (bit << (Byte.SIZE - 1 - (start + i) % Byte.SIZE));
        }
        return start + count;
    }

    /** The bit offset of the first marker in the range, or -1. The search covers at most the largest possible block. */
    private long findMark(long from, long limit) throws IOException {
        long last = Math.min(limit, from + MAX_BLOCK_BITS);
        long recent = 0;
        for (long index = from / Byte.SIZE; index * Byte.SIZE < last + MARK_BITS && has(index); index++) {
            recent = (recent << Byte.SIZE) | Byte.toUnsignedLong(window[(int) (index - windowStart)]);
            for (int shift = Byte.SIZE - 1; shift >= 0; shift--) {
                long candidate = (recent >>> shift) & ((1L << MARK_BITS) - 1);
                if (candidate == BLOCK_MARK || candidate == END_MARK) {
                    long start = (index + 1) * Byte.SIZE - shift - MARK_BITS;
                    if (start >= from) {
                        return start < last ? start : -1;
                    }
                }
            }
        }
        return -1;
    }

    private long bits(long start, int count) throws IOException {
        long value = 0;
        for (long at = start; at < start + count; at++) {
            if (!has(at / Byte.SIZE)) {
                throw new EOFException();
            }
            int holder = window[(int) (at / Byte.SIZE - windowStart)];
            value = (value << 1) | ((holder >> (Byte.SIZE - 1 - at % Byte.SIZE)) & 1);
        }
        return value;
    }

    private boolean has(long index) throws IOException {
        while (index >= windowStart + windowBytes) {
            if (windowBytes == window.length) {
                window = Arrays.copyOf(window, 2 * window.length);
            }
            int count = stored.read(window, windowBytes, Math.min(READ_BYTES, window.length - windowBytes));
            if (count < 0) {
                return false;
            }
            windowBytes += count;
        }
        return true;
    }

    private void forgetBefore(long index) {
        int gone = (int) (index - windowStart);
        windowBytes -= gone;
        System.arraycopy(window, gone, window, 0, windowBytes);
        windowStart = index;
    }

    private final class Content extends InputStream {
        private final long limit;

        Content(long limit) {
            this.limit = limit;
        }

        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            int count = block.read(bytes, offset, length);
            while (count < 0 && advance(limit)) {
                count = block.read(bytes, offset, length);
            }
            return count;
        }
    }
}
