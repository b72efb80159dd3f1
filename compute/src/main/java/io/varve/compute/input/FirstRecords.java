package io.varve.compute.input;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.primitives.Bytes;
import java.io.IOException;
import java.io.InputStream;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * What the beginning of a file reveals about its CSV separator and its header.
 *
 * @param separators the separators that the file may use, for {@link RecordScanner}. Including a wrong one is harmless,
 *     except that splits may get longer
 * @param headerBytes the length up to the end of the first record; 0 if that is too long, or depends on the separator
 */
record FirstRecords(int separators, int headerBytes) {
    private static final int USUAL_BYTES = 64 << 10;
    private static final int MAX_HEADER_BYTES = 4 << 20;
    /** A byte order mark, Excel's "sep=" line and leading blank lines count as part of the header. */
    private static final Pattern PREAMBLE = Pattern.compile("(\\xef\\xbb\\xbf)?(sep=.\\r?\\n)?[\\r\\n]*");

    /** Narrows down the candidate separators. The set is empty for a file that is not CSV. */
    static FirstRecords read(InputStream content, int separators) throws IOException {
        byte[] start = content.readNBytes(USUAL_BYTES);
        FirstRecords first = of(start, separators);
        return first.headerBytes > 0
                ? first
                : of(Bytes.concat(start, content.readNBytes(MAX_HEADER_BYTES - USUAL_BYTES)), separators);
    }

    /**
     * Keeps each candidate that appears outside quotes in the first record, when that is parsed with this candidate.
     * Also keeps one that appears outside quotes later on, since the first record may be a title with a single field.
     */
    private static FirstRecords of(byte[] start, int candidates) {
        Matcher preamble = PREAMBLE.matcher(new String(start, ISO_8859_1));
        int headerStart = preamble.lookingAt() ? preamble.end() : 0;
        RecordScanner scanner = RecordScanner.atFileStart(candidates);
        int[] headerEnds = new int[RecordScanner.SEPARATORS.length()];
        int stillInHeader = RecordScanner.ANY_SEPARATOR;
        int inHeader = 0;
        int unquoted = 0;
        for (int at = 0; at < start.length; scanner.pass(start, at, at + 1), at++) {
            int index = RecordScanner.SEPARATORS.indexOf(Byte.toUnsignedInt(start[at]));
            if (index >= 0) {
                inHeader |= (1 << index) & stillInHeader & ~scanner.quoted();
                unquoted |= scanner.quoted() == 0 ? 1 << index : 0;
            } else if (start[at] == '\n' && at >= headerStart && stillInHeader != 0) {
                for (int separator :
                        indexesOf(stillInHeader & ~scanner.quoted()).toArray()) {
                    headerEnds[separator] = at + 1;
                }
                stillInHeader &= scanner.quoted();
            }
        }
        int[] ends = indexesOf(orAny(inHeader))
                .map(separator -> headerEnds[separator])
                .distinct()
                .toArray();
        return new FirstRecords(candidates & orAny(inHeader | unquoted), ends.length == 1 ? ends[0] : 0);
    }

    private static int orAny(int separators) {
        return separators == 0 ? RecordScanner.ANY_SEPARATOR : separators;
    }

    private static IntStream indexesOf(int separators) {
        return IntStream.range(0, RecordScanner.SEPARATORS.length()).filter(index -> (separators & (1 << index)) != 0);
    }
}
