package io.varve.nativetest.simulation.disk;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.random.RandomGenerator;

/** A file's bytes as the page cache shows them, and enough to go back to what was last synced. */
final class SimFile {
    private static final int SECTOR_BYTES = 512;

    private byte[] bytes = {};
    private int size;
    private int syncedSize;

    /** The synced content, kept from when some of it is first overwritten or cut off. */
    private byte[] synced;

    int size() {
        return size;
    }

    int read(ByteBuffer target, long position) {
        if (position >= size) {
            return -1;
        }
        int length = (int) Math.min(target.remaining(), size - position);
        target.put(bytes, (int) position, length);
        return length;
    }

    void write(ByteBuffer source, int position) {
        keepSynced(position);
        int end = position + source.remaining();
        if (end > bytes.length) {
            bytes = Arrays.copyOf(bytes, Math.max(end, 2 * bytes.length));
        }
        source.get(bytes, position, end - position);
        size = Math.max(size, end);
    }

    void truncate(int length) {
        if (length < size) {
            keepSynced(length);
            Arrays.fill(bytes, length, size, (byte) 0);
            size = length;
        }
    }

    void sync() {
        synced = null;
        syncedSize = size;
    }

    void flipBit(int position) {
        bytes[position] ^= 1;
        if (synced != null && position < synced.length) {
            synced[position] ^= 1;
        }
    }

    /** Any of the unsynced sectors may have reached the disk, and so may the new size. Returns whether there were any. */
    boolean losePower(RandomGenerator random) {
        if (synced == null && size == syncedSize) {
            return false;
        }
        int kept = random.nextBoolean()
                ? size
                : random.nextBoolean()
                        ? syncedSize
                        : random.nextInt(Math.min(size, syncedSize), Math.max(size, syncedSize) + 1);
        byte[] left = Arrays.copyOf(synced != null ? synced : Arrays.copyOf(bytes, syncedSize), kept);
        double share = random.nextDouble(-0.5, 1.5);
        for (int at = 0, end = Math.min(size, kept); at < end; at += SECTOR_BYTES) {
            if (random.nextDouble() < share) {
                System.arraycopy(bytes, at, left, at, Math.min(SECTOR_BYTES, end - at));
            }
        }
        bytes = left;
        size = kept;
        sync();
        return true;
    }

    private void keepSynced(int changedFrom) {
        if (synced == null && changedFrom < syncedSize) {
            synced = Arrays.copyOf(bytes, syncedSize);
        }
    }
}
