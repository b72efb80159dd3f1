package io.varve.compute.sort;

import io.varve.compute.scratch.ScratchFile;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/**
 * A range of a file that holds sorted records in checksummed blocks. It has no absolute offsets, so it can be copied
 * anywhere.
 */
public record Segment(ScratchFile file, long offset, long length) {
    /** Every block but a segment's last holds this much, followed by its CRC32C. */
    static final int BLOCK_BYTES = 64 << 10;

    static final int STORED_BLOCK_BYTES = BLOCK_BYTES + Integer.BYTES;

    /** Fills the target with stored bytes, without verifying checksums. */
    public void read(long position, ByteBuffer target) throws IOException {
        try {
            file.read(offset + position, target);
        } catch (EOFException e) {
            throw damaged();
        }
    }

    /** Fails with CHUNK_DAMAGED unless every block matches its checksum. */
    public void verify() throws IOException {
        new BlockInput(this, 0).verifyRest();
    }

    static int checksum(byte[] bytes, int length) {
        CRC32C crc = new CRC32C();
        crc.update(bytes, 0, length);
        return (int) crc.getValue();
    }

    static FsException damaged() {
        return FsException.of(Code.CHUNK_DAMAGED, "Sorted records on a compute daemon's disk are damaged.");
    }
}
