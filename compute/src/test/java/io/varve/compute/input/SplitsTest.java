package io.varve.compute.input;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.varve.compute.wire.Split;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import io.varve.protocol.wire.Server;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;

class SplitsTest {
    private static final int MIB = 1 << 20;

    @Property(seed = "1", tries = 2000)
    void anySplitSizeYieldsEveryRecordOnceAndUnchanged(
            @ForAll @Chars({'\n', '\r', '\t', '\0', 'a', 0xFF}) @StringLength(max = 60) String text,
            @ForAll @IntRange(min = 1, max = 70) int splitBytes)
            throws IOException {
        assertReadsWhole(text, splitBytes);
    }

    @Property(seed = "2", tries = 15)
    void linesLongerThanSplitsAndBuffersPassWhole(@ForAll long seed) throws IOException {
        Random random = new Random(seed);
        String text = random.ints(5, 0, 700_000).mapToObj("x"::repeat).collect(Collectors.joining("\n"));

        assertReadsWhole(text, 1000 + random.nextInt(600_000));
    }

    @Test
    void aFileThatShrankIsAnErrorAndNotAShortInput() {
        Split split = file(10).toBuilder().setLength(10).build();

        assertThatThrownBy(() -> read(new byte[5], split)).hasMessage("/in became shorter while the job ran.");
    }

    @Test
    void splitsEndWhereTheBytesMoveToOtherHosts() throws IOException {
        List<Split> splits = new ArrayList<>();
        FileCutter cutter = new FileCutter(file(35 * MIB), 16 * MIB, splits);
        cutter.add(stored(0, 100, "a"));
        cutter.add(stored(100, 16 * MIB + 100, "b"));
        cutter.add(stored(16 * MIB + 100, 19 * MIB, "c"));
        cutter.add(stored(19 * MIB, 35 * MIB, "a"));
        cutter.finish();

        assertThat(splits.stream().map(split -> split.getOffset() + " " + split.getHostsList()))
                .containsExactly("0 [b]", (16 * MIB + 100) + " [c]", 19 * MIB + " [a]");
    }

    @Test
    void tooManySplitsAreRefusedBeforeAnyIsMade() {
        List<Split> splits = new ArrayList<>();

        assertThatThrownBy(new FileCutter(file(1L << 50), 1, splits)::finish).hasMessageContaining("100000 splits");
        assertThat(splits).isEmpty();
    }

    private static void assertReadsWhole(String text, int splitBytes) throws IOException {
        List<Split> splits = new ArrayList<>();
        new FileCutter(file(text.length()), splitBytes, splits).finish();
        byte[] bytes = text.getBytes(ISO_8859_1);
        StringBuilder all = new StringBuilder();
        for (Split split : splits) {
            String lines = read(bytes, split);
            assertThat(lines.isEmpty() || lines.endsWith("\n")).isTrue();
            all.append(lines);
        }
        assertThat(all.toString()).isEqualTo(text.isEmpty() || text.endsWith("\n") ? text : text + "\n");
    }

    private static String read(byte[] file, Split split) throws IOException {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        SplitReader.Source source = (offset, target) -> {
            int count = (int) Math.min(target.remaining(), file.length - offset);
            target.put(file, (int) offset, count);
            return count;
        };
        new SplitReader(piece -> source, split).copyTo(out);
        return out.toString(ISO_8859_1);
    }

    private static Split file(long bytes) {
        return Split.newBuilder()
                .setPath(ByteString.copyFromUtf8("/in"))
                .setFileBytes(bytes)
                .build();
    }

    private static Layout stored(long start, long end, String host) {
        return Layout.newBuilder()
                .addServers(Server.newBuilder().setHost(host))
                .addExtents(LocatedExtent.newBuilder()
                        .setFileOffset(start)
                        .setToken(ChunkToken.newBuilder().setEnd(end - start))
                        .addCopies(0)
                        .setSoundCopies(1))
                .build();
    }
}
