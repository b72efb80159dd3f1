package io.varve.compute.sort;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Finds a byte in a range of an array, testing eight bytes at a time. */
public final class ByteSearch {
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
    private static final long LOW_BITS = 0x0101010101010101L;
    private static final long HIGH_BITS = 0x8080808080808080L;

    private ByteSearch() {}

    /** Returns -1 if it is not there. */
    public static int indexOf(byte[] bytes, int from, int to, byte wanted) {
        long pattern = Byte.toUnsignedLong(wanted) * LOW_BITS;
        int at = from;
        for (; at <= to - Long.BYTES; at += Long.BYTES) {
            long word = (long) LONGS.get(bytes, at) ^ pattern;
            long zeros = (word - LOW_BITS) & ~word & HIGH_BITS;
            if (zeros != 0) {
                return at + Long.numberOfTrailingZeros(zeros) / Byte.SIZE;
            }
        }
        for (; at < to; at++) {
            if (bytes[at] == wanted) {
                return at;
            }
        }
        return -1;
    }

    /** The wanted bytes must not be empty. */
    public static int indexOf(byte[] bytes, int from, int to, byte[] wanted) {
        int last = to - wanted.length + 1;
        int at = indexOf(bytes, from, last, wanted[0]);
        while (at >= 0
                && wanted.length > 1
                && !Arrays.equals(bytes, at, at + wanted.length, wanted, 0, wanted.length)) {
            at = indexOf(bytes, at + 1, last, wanted[0]);
        }
        return at;
    }
}
