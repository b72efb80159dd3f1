package io.varve.compute.scratch;

import com.google.common.base.Preconditions;
import com.google.protobuf.ByteString;
import io.varve.protocol.encryption.AesGcm;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.SecureRandom;

/**
 * Encrypts a scratch file in pages, each with its tag. The key is random, belongs to this one file and is never stored. A page
 * is written once, and its nonce is its number.
 */
public final class EncryptedScratchFile implements ScratchFile {
    private static final int PAGE_BYTES = 8 << 10;
    private static final int STORED_PAGE_BYTES = PAGE_BYTES + AesGcm.TAG_BYTES;
    /** Enough for a block of a sorted run, wherever it begins. */
    private static final int PAGES_PER_CALL = 10;

    private static final SecureRandom RANDOM = new SecureRandom();

    private final ScratchFile file;
    private final AesGcm cipher;
    private final byte[] stored = new byte[PAGES_PER_CALL * STORED_PAGE_BYTES];
    private final byte[] page = new byte[PAGE_BYTES];
    /** What has been appended after the last page in the file. */
    private final ByteBuffer tail = ByteBuffer.allocate(PAGE_BYTES);

    private long writtenBytes;
    private boolean finished;

    /** The file is empty, or has been finished under this key. */
    public EncryptedScratchFile(ScratchFile file, AesGcm cipher) throws IOException {
        this.file = file;
        this.cipher = cipher;
        long size = file.size();
        writtenBytes = size - (size + STORED_PAGE_BYTES - 1) / STORED_PAGE_BYTES * AesGcm.TAG_BYTES;
        finished = size > 0;
    }

    public static AesGcm newKey() {
        return new AesGcm(ByteString.copyFrom(Keys.randomBytes(AesGcm.KEY_BYTES, RANDOM)));
    }

    @Override
    public long size() {
        return writtenBytes + tail.position();
    }

    @Override
    public void append(byte[] bytes, int offset, int length) throws IOException {
        Preconditions.checkState(!finished, "The file takes no more bytes");
        int ready = 0;
        for (int done = 0; done < length; ) {
            int step = Math.min(length - done, tail.remaining());
            tail.put(bytes, offset + done, step);
            done += step;
            if (!tail.hasRemaining()) {
                ready += encryptTail(ready);
            }
            if (ready == stored.length || (done == length && ready > 0)) {
                file.append(stored, 0, ready);
                ready = 0;
            }
        }
    }

    @Override
    public void finish() throws IOException {
        finished = true;
        if (tail.position() > 0) {
            file.append(stored, 0, encryptTail(0));
        }
    }

    @Override
    public void read(long position, ByteBuffer target) throws IOException {
        if (position + target.remaining() > size()) {
            throw new EOFException();
        }
        long at = position;
        while (target.hasRemaining() && at < writtenBytes) {
            at = readPages(at, target);
        }
        if (target.hasRemaining()) {
            target.put(tail.array(), (int) (at - writtenBytes), target.remaining());
        }
    }

    @Override
    public void close() throws IOException {
        file.close();
    }

    /** Returns how many bytes it has put at that index of the buffer for stored pages. */
    private int encryptTail(int index) {
        int length = tail.position();
        cipher.encrypt(AesGcm.nonce(writtenBytes / PAGE_BYTES), tail.array(), 0, length, stored, index);
        writtenBytes += length;
        tail.clear();
        return length + AesGcm.TAG_BYTES;
    }

    /** Returns the position that it has reached. */
    private long readPages(long position, ByteBuffer target) throws IOException {
        long first = position / PAGE_BYTES;
        long end = Math.min(writtenBytes, position + target.remaining());
        int pages = (int) Math.min(PAGES_PER_CALL, (end - 1) / PAGE_BYTES + 1 - first);
        int bytes = (int) Math.min((long) pages * PAGE_BYTES, writtenBytes - first * PAGE_BYTES);
        file.read(first * STORED_PAGE_BYTES, ByteBuffer.wrap(stored, 0, bytes + pages * AesGcm.TAG_BYTES));
        long at = position;
        for (int i = 0; i < pages; i++) {
            int length = Math.min(PAGE_BYTES, bytes - i * PAGE_BYTES);
            if (!cipher.decrypt(
                    AesGcm.nonce(first + i), stored, i * STORED_PAGE_BYTES, length + AesGcm.TAG_BYTES, page, 0)) {
                throw FsException.of(Code.CHUNK_DAMAGED, "A task's temporary file is damaged.");
            }
            int skipped = (int) (at % PAGE_BYTES);
            int step = Math.min(length - skipped, target.remaining());
            target.put(page, skipped, step);
            at += step;
        }
        return at;
    }
}
