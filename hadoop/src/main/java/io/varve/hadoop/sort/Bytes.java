package io.varve.hadoop.sort;

import java.io.DataOutputStream;
import java.io.OutputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;

/** A growing array that keys and values are serialized into. Unlike the JDK's streams it takes no lock for each write. */
final class Bytes extends OutputStream {
    private static final VarHandle INTS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
    private static final int FIRST_BYTES = 64 << 10;
    private static final int GROWTH = 4;

    byte[] array = new byte[FIRST_BYTES];
    int size;

    private final int usualLimit;

    /** Growth stops at the limit, unless a write needs more. */
    Bytes(int usualLimit) {
        this.usualLimit = usualLimit;
    }

    static int intAt(byte[] bytes, int at) {
        return (int) INTS.get(bytes, at);
    }

    void setInt(int at, int value) {
        INTS.set(array, at, value);
    }

    /** Reserves that many bytes, and returns their offset. */
    int skip(int length) {
        if (length > array.length - size) {
            int needed = Math.addExact(size, length);
            long roomy = needed > usualLimit ? needed + needed / 8L : Math.min(usualLimit, (long) GROWTH * needed);
            array = Arrays.copyOf(array, (int) Math.max(needed, Math.min(Integer.MAX_VALUE - 8, roomy)));
        }
        size += length;
        return size - length;
    }

    @Override
    public void write(int value) {
        int at = skip(1);
        array[at] = (byte) value;
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        int at = skip(length);
        System.arraycopy(bytes, offset, array, at, length);
    }

    @SuppressWarnings("UnsynchronizedOverridesSynchronized")
    DataOutputStream asDataOutput() {
        return new DataOutputStream(this) {
            @Override
            public void write(int value) {
                Bytes.this.write(value);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) {
                Bytes.this.write(bytes, offset, length);
            }
        };
    }
}
