package io.varve.compute.codec;

import java.io.IOException;
import java.io.InputStream;
import org.apache.commons.compress.compressors.gzip.GzipCompressorInputStream;
import org.apache.commons.io.input.CloseShieldInputStream;

/**
 * Reads every member of a gzip file. Like {@code gzip -d}, it accepts zero bytes after the last one, which is how tapes
 * and {@code dd conv=sync} pad a file. The library would refuse them, and the JDK would ignore anything there.
 */
final class GzipMembers extends InputStream {
    private final InputStream stored;
    private InputStream member;

    /** The stream must support {@code mark}, so that the library can leave it exactly at the end of a member. */
    GzipMembers(InputStream stored) throws IOException {
        this.stored = stored;
        member = openMember();
    }

    @Override
    public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
        int count = member.read(bytes, offset, length);
        while (count < 0 && hasAnotherMember()) {
            member.close();
            member = openMember();
            count = member.read(bytes, offset, length);
        }
        return count;
    }

    @Override
    public void close() throws IOException {
        try (stored) {
            member.close();
        }
    }

    private InputStream openMember() throws IOException {
        return new GzipCompressorInputStream(CloseShieldInputStream.wrap(stored));
    }

    private boolean hasAnotherMember() throws IOException {
        stored.mark(1);
        int next = stored.read();
        if (next > 0) {
            stored.reset();
            return true;
        }
        while (next == 0) {
            next = stored.read();
        }
        if (next > 0) {
            throw new IOException("More data follows the zero bytes after a gzip member");
        }
        return false;
    }
}
