package io.varve.compute.stream;

import java.util.Arrays;

/** A growable byte array for one thread, reused for each record. */
final class LineBuffer {
    private byte[] bytes = new byte[256];
    private int size;

    byte[] bytes() {
        return bytes;
    }

    int size() {
        return size;
    }

    void clear() {
        size = 0;
    }

    void add(int value) {
        makeRoom(1);
        bytes[size++] = (byte) value;
    }

    void add(byte[] source, int from, int to) {
        makeRoom(to - from);
        System.arraycopy(source, from, bytes, size, to - from);
        size += to - from;
    }

    void invertFrom(int from) {
        for (int at = from; at < size; at++) {
            bytes[at] = (byte) ~bytes[at];
        }
    }

    private void makeRoom(int count) {
        if (count > bytes.length - size) {
            bytes = Arrays.copyOf(bytes, 2 * (size + count));
        }
    }
}
