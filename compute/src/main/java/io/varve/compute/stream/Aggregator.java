package io.varve.compute.stream;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.base.Ascii;
import io.varve.compute.job.NonRetryableException;
import io.varve.compute.sort.ByteSearch;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Hadoop's {@code -reducer aggregate}: folds sorted lines such as "LongValueSum:word\t1". */
final class Aggregator implements LineStream.Sink {
    private static final int SHOWN_CHARACTERS = 80;

    private final OutputStream out;
    private final boolean combining;
    private byte[] key = new byte[0];
    private @Nullable Fold fold;
    private long whole;
    private double real;
    private String text = "";

    private enum Fold {
        LongValueSum,
        LongValueMax,
        LongValueMin,
        DoubleValueSum,
        StringValueMax,
        StringValueMin
    }

    /** As a combiner it leaves the function's name in the key. */
    Aggregator(OutputStream out, boolean combining) {
        this.out = out;
        this.combining = combining;
    }

    @Override
    public void line(byte[] bytes, int from, int to, LineStream.@Nullable Tail tail) throws IOException {
        int tab = ByteSearch.indexOf(bytes, from, to, (byte) '\t');
        try {
            if (tab < 0 || tail != null) {
                throw new IllegalArgumentException();
            }
            Fold function = fold;
            boolean first = function == null || !Arrays.equals(key, 0, key.length, bytes, from, tab);
            if (first || function == null) {
                finish();
                key = Arrays.copyOfRange(bytes, from, tab);
                function = Fold.valueOf(
                        new String(key, 0, ByteSearch.indexOf(key, 0, key.length, (byte) ':'), ISO_8859_1));
                fold = function;
            }
            add(function, new String(bytes, tab + 1, to - tab - 1, ISO_8859_1), first);
        } catch (IllegalArgumentException | IndexOutOfBoundsException | ArithmeticException e) {
            String line = new String(bytes, from, to - from, StandardCharsets.UTF_8);
            throw new NonRetryableException(
                    "aggregate cannot take the line '%s': it needs FUNCTION:KEY, a tab and a value that suits one of %s."
                            .formatted(Ascii.truncate(line, SHOWN_CHARACTERS, "..."), Arrays.toString(Fold.values())));
        }
    }

    /** Writes the last key's line. */
    void finish() throws IOException {
        if (fold == null) {
            return;
        }
        int skipped = combining ? 0 : fold.name().length() + 1;
        String value = switch (fold) {
            case LongValueSum, LongValueMax, LongValueMin -> Long.toString(whole);
            case DoubleValueSum -> Double.toString(real);
            case StringValueMax, StringValueMin -> text;
        };
        out.write(key, skipped, key.length - skipped);
        out.write(('\t' + value + '\n').getBytes(ISO_8859_1));
        fold = null;
    }

    private void add(Fold function, String value, boolean first) {
        switch (function) {
            case LongValueSum -> whole = Math.addExact(first ? 0 : whole, Long.parseLong(value.strip()));
            case LongValueMax -> whole = Math.max(first ? Long.MIN_VALUE : whole, Long.parseLong(value.strip()));
            case LongValueMin -> whole = Math.min(first ? Long.MAX_VALUE : whole, Long.parseLong(value.strip()));
            case DoubleValueSum -> real = (first ? 0 : real) + Double.parseDouble(value);
            case StringValueMax -> text = first || value.compareTo(text) > 0 ? value : text;
            case StringValueMin -> text = first || value.compareTo(text) < 0 ? value : text;
        }
    }
}
