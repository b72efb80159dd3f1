package io.varve.compute.options;

import com.google.common.base.CharMatcher;
import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import io.varve.compute.wire.KeyFields;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The options of Hadoop's key-field comparator and partitioner, such as {@code -k1,1 -k2,2nr}. */
final class KeyOptions {
    private static final Pattern RANGE = Pattern.compile(
            "-k([1-9][0-9]{0,5})(?:\\.([1-9][0-9]{0,5}))?[nr]*(?:,([1-9][0-9]{0,5})(?:\\.([0-9]{1,6}))?[nr]*)?");

    private KeyOptions() {}

    static KeyFields parse(String property, String options, ByteString separator) throws FsException {
        KeyFields.Builder fields = KeyFields.newBuilder().setSeparator(separator);
        StringBuilder general = new StringBuilder();
        String unquoted = CharMatcher.anyOf("'\"").trimFrom(options.strip());
        for (String word :
                Splitter.on(CharMatcher.whitespace()).omitEmptyStrings().split(unquoted.replaceAll("-k\\s+", "-k"))) {
            Matcher range = RANGE.matcher(word);
            if (word.matches("-[nr]+")) {
                general.append(word);
            } else if (range.matches()) {
                order(fields.addRangesBuilder(), word)
                        .setFirstField(number(range, 1, "1"))
                        .setFirstByte(number(range, 2, "1"))
                        .setLastField(number(range, 3, "0"))
                        .setLastByte(number(range, 4, "0"));
            } else {
                throw FsException.of(
                        Code.EINVAL,
                        "%s takes -n, -r and -kFIELD[.BYTE][,FIELD[.BYTE]][nr], not '%s'.",
                        property,
                        word);
            }
        }
        if (fields.getRangesCount() == 0 && !general.isEmpty()) {
            fields.addRangesBuilder().setFirstField(1).setFirstByte(1);
        }
        fields.getRangesBuilderList().stream()
                .filter(range -> !range.getNumeric() && !range.getReverse())
                .forEach(range -> order(range, general.toString()));
        return fields.build();
    }

    private static KeyFields.Range.Builder order(KeyFields.Range.Builder range, String letters) {
        return range.setNumeric(letters.contains("n")).setReverse(letters.contains("r"));
    }

    private static int number(Matcher range, int group, String absent) {
        return Integer.parseInt(Objects.requireNonNullElse(range.group(group), absent));
    }
}
