package io.varve.compute.stream;

import io.varve.compute.job.NonRetryableException;
import io.varve.compute.sort.ByteSearch;
import io.varve.compute.wire.KeyEnd;
import java.io.OutputStream;
import java.util.Arrays;

/** The separator between a line's key and its value. A line without it is all key. */
final class KeySeparator {
    private static final byte[] TAB = {'\t'};

    final byte[] separator;
    final byte[] replacement;
    private final int fields;

    KeySeparator(KeyEnd end) {
        boolean unset = end.getFields() == 0;
        separator = unset ? TAB : end.getSeparator().toByteArray();
        replacement = unset ? TAB : end.getReplacement().toByteArray();
        fields = unset ? 1 : end.getFields();
    }

    static NonRetryableException keyTooLong() {
        return new NonRetryableException(
                "A key is longer than 1 MiB, the limit with key fields, separators or a comparator.");
    }

    boolean changesLines() {
        return !Arrays.equals(separator, replacement);
    }

    boolean isFirstTab() {
        return fields == 1 && Arrays.equals(separator, TAB) && !changesLines();
    }

    /** The index of the separator that ends the key, or -1. */
    int find(byte[] bytes, int from, int to) {
        int at = ByteSearch.indexOf(bytes, from, to, separator);
        for (int field = 1; field < fields && at >= 0; field++) {
            at = ByteSearch.indexOf(bytes, at + separator.length, to, separator);
        }
        return at;
    }

    /** Passes lines on with the replacement in place of the separator. */
    LineStream.Sink replacingInto(OutputStream out) {
        return (bytes, from, to, tail) -> {
            int at = find(bytes, from, to);
            if (at < 0 && tail != null) {
                throw keyTooLong();
            }
            out.write(bytes, from, (at < 0 ? to : at) - from);
            if (at >= 0) {
                out.write(replacement);
                out.write(bytes, at + separator.length, to - at - separator.length);
            }
            if (tail != null) {
                tail.copyTo(out);
            }
            out.write('\n');
        };
    }
}
