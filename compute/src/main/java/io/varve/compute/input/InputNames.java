package io.varve.compute.input;

import io.varve.compute.wire.Codec;
import java.util.regex.Pattern;

/** What a path says about an input file, even where compression or rotation has added to it, as in a.CSV.gz.1. */
public final class InputNames {
    private static final Pattern CSV = withExtension("csv|tsv");
    private static final Pattern LZ4 = withExtension("lz4");
    private static final Pattern SNAPPY = withExtension("snappy");

    private InputNames() {}

    public static boolean isCsv(String path) {
        return CSV.matcher(path).find();
    }

    /** For Hadoop's blocks, which do not say what compressed them. PLAIN if the name does not either. */
    public static Codec blockCodecOf(String path) {
        return LZ4.matcher(path).find() ? Codec.LZ4 : SNAPPY.matcher(path).find() ? Codec.SNAPPY : Codec.PLAIN;
    }

    private static Pattern withExtension(String extensions) {
        return Pattern.compile("\\.(" + extensions + ")([^/a-z][^/]*+)?\\z", Pattern.CASE_INSENSITIVE);
    }
}
