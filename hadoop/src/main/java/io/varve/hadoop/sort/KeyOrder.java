package io.varve.hadoop.sort;

import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableUtils;

/**
 * A job's order of serialized keys. For Hadoop's standard comparators, most comparisons are decided by the keys' first
 * 32-bit words, without calling the comparator.
 */
final class KeyOrder {
    private static final int WORDS_OF_BYTES = 4;

    private enum Kind {
        TEXT(WORDS_OF_BYTES),
        BYTES(WORDS_OF_BYTES),
        INT(1),
        LONG(2),
        OTHER(0);

        final int words;

        Kind(int words) {
            this.words = words;
        }
    }

    private final RawComparator<?> comparator;
    private final Kind kind;

    KeyOrder(RawComparator<?> comparator) {
        this.comparator = comparator;
        // Exact classes only, since a subclass may define another order.
        Class<?> type = comparator.getClass();
        if (type == Text.Comparator.class) {
            kind = Kind.TEXT;
        } else if (type == BytesWritable.Comparator.class) {
            kind = Kind.BYTES;
        } else if (type == IntWritable.Comparator.class) {
            kind = Kind.INT;
        } else {
            kind = type == LongWritable.Comparator.class ? Kind.LONG : Kind.OTHER;
        }
    }

    int compare(byte[] first, int firstAt, int firstLength, byte[] second, int secondAt, int secondLength) {
        return comparator.compare(first, firstAt, firstLength, second, secondAt, secondLength);
    }

    /** How many of a key's words can be compared directly; zero for an unknown comparator. */
    int words() {
        return kind.words;
    }

    /**
     * The key's 32-bit word at that depth. If two keys' earlier words are equal, the one with the smaller word sorts
     * first.
     */
    long word(byte[] bytes, int at, int length, int depth) {
        if (depth >= kind.words) {
            return 0;
        }
        int header =
                kind == Kind.TEXT ? WritableUtils.decodeVIntSize(bytes[at]) : kind == Kind.BYTES ? Integer.BYTES : 0;
        int from = header + depth * Integer.BYTES;
        long word = 0;
        for (int i = from; i < from + Integer.BYTES; i++) {
            word = (word << Byte.SIZE) | (i < length ? Byte.toUnsignedLong(bytes[at + i]) : 0);
        }
        boolean holdsSign = header == 0 && depth == 0;
        return holdsSign ? word ^ (1L << (Integer.SIZE - 1)) : word;
    }
}
