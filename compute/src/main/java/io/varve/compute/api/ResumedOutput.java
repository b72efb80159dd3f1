package io.varve.compute.api;

import java.io.IOException;
import java.io.OutputStream;
import java.util.zip.CRC32C;

/**
 * Prints one task's output exactly once, even if the task is rerun after part of it was printed. The bytes already
 * printed are skipped in the new attempt, provided that their checksum matches. It never throws FsException, which its
 * caller takes to mean that the output was lost.
 */
final class ResumedOutput extends OutputStream {
    private final OutputStream out;
    private final CRC32C sum = new CRC32C();
    private long position;
    private long printedBytes;
    private long printedSum;

    ResumedOutput(OutputStream out) {
        this.out = out;
    }

    void startOver() {
        position = 0;
        sum.reset();
    }

    void requireSameSoFar() throws IOException {
        if (position < printedBytes || sum.getValue() != printedSum) {
            throw new IOException(
                    "A task's output was lost when part of it had been printed, and running it again gave other output.");
        }
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        int seen = (int) Math.min(length, printedBytes - position);
        sum.update(bytes, offset, seen);
        position += seen;
        if (seen < length) {
            requireSameSoFar();
            out.write(bytes, offset + seen, length - seen);
            sum.update(bytes, offset + seen, length - seen);
            position += length - seen;
            printedBytes = position;
            printedSum = sum.getValue();
        }
    }
}
