package io.varve.compute.stream;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.compute.wire.KeyFields;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.Size;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;

class KeyRangesTest {
    private static final Pattern NUMBER = Pattern.compile(" *(-?)([0-9]*)(?:\\.([0-9]*))?");

    @Property(seed = "9", tries = 400)
    void sortKeysAreInTheOrderOfAPlainComparator(
            @ForAll @Size(max = 30)
                    List<@Chars({',', '-', '.', '0', '1', '9', ' ', '\0', 1, 0xFF}) @StringLength(max = 7) String>
                            starts,
            @ForAll boolean numeric,
            @ForAll boolean reverse) {
        List<String> keys = starts.stream().map(start -> start + ",x,x").toList();
        KeyRanges ranges = ranges(",", field(2).setNumeric(numeric).setReverse(reverse), field(1).setNumeric(!numeric));
        Comparator<String> second = byField(1, numeric);

        assertThat(keys.stream().sorted(Comparator.comparing(key -> sortKey(ranges, key), Arrays::compareUnsigned)))
                .containsExactlyElementsOf(keys.stream()
                        .sorted((reverse ? second.reversed() : second)
                                .thenComparing(byField(0, !numeric))
                                .thenComparing(key -> key))
                        .toList());
    }

    @Test
    void aKeyWithoutTheFieldComesFirst() {
        KeyRanges ranges = ranges("::", field(2).setNumeric(true));

        assertThat(Arrays.compareUnsigned(sortKey(ranges, "z:1"), sortKey(ranges, "a::-5")))
                .isNegative();
    }

    @Test
    void theHashIsHadoopsOfTheNamedBytes() {
        byte[] key = "ab.cdef.g".getBytes(ISO_8859_1);

        assertThat(ranges(".", field(2).setFirstByte(2).setLastByte(3), field(7), field(3))
                        .hash(key, 0, key.length))
                .isEqualTo("deg".hashCode());
    }

    private static Comparator<String> byField(int index, boolean numeric) {
        Comparator<String> order = numeric ? Comparator.comparing(KeyRangesTest::number) : Comparator.naturalOrder();
        return Comparator.comparing(key -> Iterables.get(Splitter.on(',').split(key), index), order);
    }

    private static BigDecimal number(String text) {
        Matcher match = NUMBER.matcher(text);
        assertThat(match.lookingAt()).isTrue();
        return new BigDecimal(
                match.group(1) + "0" + match.group(2) + "." + (match.group(3) == null ? "" : match.group(3)));
    }

    private static byte[] sortKey(KeyRanges ranges, String key) {
        LineBuffer out = new LineBuffer();
        ranges.addSortKey(key.getBytes(ISO_8859_1), 0, key.length(), out);
        return Arrays.copyOf(out.bytes(), out.size());
    }

    private static KeyFields.Range.Builder field(int number) {
        return KeyFields.Range.newBuilder()
                .setFirstField(number)
                .setFirstByte(1)
                .setLastField(number);
    }

    private static KeyRanges ranges(String separator, KeyFields.Range.Builder... ranges) {
        KeyFields.Builder fields = KeyFields.newBuilder().setSeparator(ByteString.copyFromUtf8(separator));
        Arrays.stream(ranges).forEach(fields::addRanges);
        return new KeyRanges(fields.build());
    }
}
