package io.varve.compute.stream;

import io.varve.compute.sort.ByteSearch;
import io.varve.compute.wire.KeyFields;
import java.nio.charset.StandardCharsets;

/** Hadoop's KeyFieldBasedPartitioner and KeyFieldBasedComparator: both look at ranges of a key's fields. */
final class KeyRanges {
    private static final int ABSENT = 0;
    private static final int NEGATIVE = 1;
    private static final int ZERO = 2;
    private static final int PRESENT = 3;

    private final byte[] separator;
    private final KeyFields.Range[] ranges;

    KeyRanges(KeyFields fields) {
        separator = fields.getSeparator().toByteArray();
        ranges = fields.getRangesList().toArray(KeyFields.Range[]::new);
    }

    int hash(byte[] key, int from, int to) {
        if (ranges.length == 0) {
            return new String(key, from, to - from, StandardCharsets.UTF_8).hashCode();
        }
        int hash = 0;
        for (KeyFields.Range range : ranges) {
            int end = end(range, key, from, to);
            for (int at = start(range, key, from, to); at < end; at++) {
                hash = 31 * hash + key[at];
            }
        }
        return hash;
    }

    /**
     * Encodes a key so that comparing unsigned bytes gives the comparator's order. The whole key is appended last,
     * which keeps equal keys together when the ranges tie.
     */
    void addSortKey(byte[] key, int from, int to, LineBuffer out) {
        for (KeyFields.Range range : ranges) {
            int mark = out.size();
            int start = start(range, key, from, to);
            if (start == to) {
                out.add(ABSENT);
            } else if (range.getNumeric()) {
                addNumber(key, start, end(range, key, from, to), out);
            } else {
                addText(key, start, end(range, key, from, to), out);
            }
            if (range.getReverse()) {
                out.invertFrom(mark);
            }
        }
        out.add(key, from, to);
    }

    /** Where the range starts, or the key's end if the key does not reach it. */
    private int start(KeyFields.Range range, byte[] key, int from, int to) {
        return (int) Math.min(to, (long) fieldStart(range.getFirstField(), key, from, to) + range.getFirstByte() - 1);
    }

    private int end(KeyFields.Range range, byte[] key, int from, int to) {
        if (range.getLastField() == 0) {
            return to;
        }
        int field = fieldStart(range.getLastField(), key, from, to);
        if (range.getLastByte() > 0) {
            return (int) Math.min(to, (long) field + range.getLastByte());
        }
        int next = ByteSearch.indexOf(key, field, to, separator);
        return next < 0 ? to : next;
    }

    private int fieldStart(int field, byte[] key, int from, int to) {
        int at = from;
        for (int passed = 1; passed < field && at < to; passed++) {
            int next = ByteSearch.indexOf(key, at, to, separator);
            at = next < 0 ? to : next + separator.length;
        }
        return at;
    }

    /**
     * Text is terminated by the bytes 0 0, and a 0 within it is escaped as 0 1, so that no encoding is a prefix of
     * another.
     */
    private static void addText(byte[] key, int from, int to, LineBuffer out) {
        out.add(PRESENT);
        for (int at = from; at < to; at++) {
            out.add(key[at]);
            if (key[at] == 0) {
                out.add(1);
            }
        }
        out.add(0);
        out.add(0);
    }

    /**
     * Encodes a number as {@code sort -n} reads it: blanks, a minus sign, digits and a fraction, of any length.
     * Anything else is zero.
     */
    private static void addNumber(byte[] key, int from, int to, LineBuffer out) {
        int at = from;
        while (at < to && (key[at] == ' ' || key[at] == '\t')) {
            at++;
        }
        boolean negative = at < to && key[at] == '-';
        at += negative ? 1 : 0;
        while (at < to && key[at] == '0') {
            at++;
        }
        int point = endOfDigits(key, at, to);
        int fraction = point < to && key[point] == '.' ? point + 1 : point;
        int end = endOfDigits(key, fraction, to);
        while (end > fraction && key[end - 1] == '0') {
            end--;
        }
        if (point == at && end == fraction) {
            out.add(ZERO);
            return;
        }
        out.add(negative ? NEGATIVE : PRESENT);
        int magnitude = out.size();
        // The number of integer digits comes first. Three bytes are enough, since a key held in memory is at most 1
        // MiB.
        for (int shift = 2 * Byte.SIZE; shift >= 0; shift -= Byte.SIZE) {
            out.add((point - at) >>> shift);
        }
        out.add(key, at, point);
        out.add(key, fraction, end);
        out.add(0);
        if (negative) {
            out.invertFrom(magnitude);
        }
    }

    private static int endOfDigits(byte[] key, int from, int to) {
        int at = from;
        while (at < to && key[at] >= '0' && key[at] <= '9') {
            at++;
        }
        return at;
    }
}
