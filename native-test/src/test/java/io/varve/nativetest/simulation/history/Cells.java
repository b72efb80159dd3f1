package io.varve.nativetest.simulation.history;

import com.google.common.primitives.ImmutableIntArray;
import java.nio.ByteBuffer;
import java.util.stream.IntStream;

/**
 * What the clients write: cells of a fixed size, each with a number of its own from which all its bytes follow. So the
 * model of a file is a list of numbers, and a wrong byte in a read is known at once.
 */
public final class Cells {
    /** It divides the frame and block sizes, so that no cell is split between two fetches or two chunks. */
    public static final int BYTES = 512;

    public static final int HOLE = 0;

    private int last;

    /** Cells that no one has written before. */
    public ImmutableIntArray fresh(int count) {
        last += count;
        return ImmutableIntArray.copyOf(IntStream.rangeClosed(last - count + 1, last));
    }

    public static ByteBuffer encode(ImmutableIntArray cells) {
        ByteBuffer bytes = ByteBuffer.allocate(cells.length() * BYTES);
        cells.forEach(cell -> {
            for (int word = 0; word < BYTES / Long.BYTES; word++) {
                bytes.putLong(word(cell, word));
            }
        });
        return bytes.flip();
    }

    /** Throws AssertionError unless the bytes are whole cells. */
    public static ImmutableIntArray decode(ByteBuffer bytes) {
        if (bytes.remaining() % BYTES != 0) {
            throw new AssertionError("A read gave " + bytes.remaining() + " bytes, which is no whole number of cells.");
        }
        ImmutableIntArray.Builder cells = ImmutableIntArray.builder(bytes.remaining() / BYTES);
        while (bytes.hasRemaining()) {
            int cell = (int) bytes.getLong(bytes.position());
            for (int word = 0; word < BYTES / Long.BYTES; word++) {
                if (bytes.getLong() != word(cell, word)) {
                    throw new AssertionError(
                            "A read gave bytes that nobody wrote, before byte " + bytes.position() + ".");
                }
            }
            cells.add(cell);
        }
        return cells.build();
    }

    /** How many cells from the start on came from one write, or are all holes. */
    public static int runLength(ImmutableIntArray cells, int start) {
        int step = cells.get(start) == HOLE ? 0 : 1;
        int length = 1;
        while (start + length < cells.length() && cells.get(start + length) == cells.get(start) + step * length) {
            length++;
        }
        return length;
    }

    /** Of a run. */
    public static String describe(ImmutableIntArray run) {
        return run.get(0) == HOLE ? run.length() + " holes" : "cells " + run.get(0) + "-" + run.get(run.length() - 1);
    }

    /** Runs of cells that compress well alternate with runs that hardly do. */
    private static long word(int cell, int index) {
        return cell * (1 + (cell % 1024 < 512 ? index % 8 : index) * 0x9E3779B97F4A7C15L);
    }
}
