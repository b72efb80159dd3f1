package io.varve.compute.options;

import io.varve.compute.wire.Codec;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The Hadoop classes that streaming jobs implement natively, and so can use without starting a Hadoop JVM. */
public final class StockClasses {
    static final Set<String> INPUT_FORMATS =
            Set.of("TextInputFormat", "CombineTextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat");
    static final Set<String> OUTPUT_FORMATS = Set.of("TextOutputFormat", "NullOutputFormat");
    static final Set<String> PARTITIONERS = Set.of("HashPartitioner", "KeyFieldBasedPartitioner");
    static final Set<String> COMPARATORS = Set.of("KeyFieldBasedComparator");
    static final Set<String> IDENTITIES = Set.of("IdentityMapper", "IdentityReducer");
    static final Map<String, Codec> CODECS = Map.of(
            "GzipCodec", Codec.GZIP,
            "BZip2Codec", Codec.BZIP2,
            "ZStandardCodec", Codec.ZSTD,
            "Lz4Codec", Codec.LZ4,
            "SnappyCodec", Codec.SNAPPY,
            "DefaultCodec", Codec.DEFLATE,
            "DeflateCodec", Codec.DEFLATE);

    private static final Pattern HADOOPS = Pattern.compile("org\\.apache\\.hadoop\\.[A-Za-z0-9_.$]+");

    private StockClasses() {}

    static boolean isHadoops(String name) {
        return HADOOPS.matcher(name).matches();
    }

    /**
     * Adds the package (of the old mapred API, which streaming uses) to a stock class's name. Other names are returned
     * unchanged.
     */
    public static String fullName(String name) {
        if (CODECS.containsKey(name)) {
            return "org.apache.hadoop.io.compress." + name;
        } else if (name.matches("(KeyValue)?TextInputFormat|TextOutputFormat")) {
            return "org.apache.hadoop.mapred." + name;
        }
        boolean stock = Stream.of(INPUT_FORMATS, OUTPUT_FORMATS, PARTITIONERS, COMPARATORS, IDENTITIES)
                .anyMatch(names -> names.contains(name));
        return stock ? "org.apache.hadoop.mapred.lib." + name : name;
    }

    /**
     * Removes the package from the name of a Hadoop class. Other names are returned unchanged, and null becomes empty.
     */
    static String shortName(@Nullable String name) {
        return name == null ? "" : isHadoops(name) ? name.substring(name.lastIndexOf('.') + 1) : name;
    }
}
