package io.varve.compute.stream;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.io.Closer;
import com.google.common.io.MoreFiles;
import io.varve.compute.scratch.ScratchFolder;
import io.varve.compute.sort.Merger;
import io.varve.compute.sort.RunFile;
import io.varve.compute.sort.Segment;
import io.varve.compute.sort.Sorter;
import io.varve.compute.wire.KeyEnd;
import io.varve.compute.wire.Streaming;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** From mappers' lines to a reducer's: collecting, spilling, merging. A character here stands for one byte. */
class SortTest {
    private static final String ALPHABET = "\0\0\t\raaab\u007f\u0080\u00ff";

    @Property(seed = "3", tries = 60)
    void sortingWithSpillsAndMergePassesEqualsAPlainStableSort(
            @ForAll long seed,
            @ForAll @IntRange(min = 1, max = 4) int partitions,
            @ForAll @IntRange(min = 200, max = 20_000) int budgetBytes,
            @ForAll @IntRange(min = 2, max = 5) int fanIn)
            throws IOException {
        Random random = new Random(seed);
        List<List<String>> maps = Stream.generate(() -> Stream.generate(() -> line(random))
                        .limit(random.nextInt(150))
                        .toList())
                .limit(1 + random.nextInt(12))
                .toList();

        assertSorts(maps, partitions, budgetBytes, fanIn, random);
    }

    @Test
    void keysAndValuesFarLargerThanMemoryAreSortedByEveryByte() throws IOException {
        List<String> lines = new ArrayList<>();
        for (int length : new int[] {3 << 20, (64 << 10) - 1, 64 << 10, (64 << 10) + 1}) {
            String key = "k".repeat(length);
            lines.addAll(List.of(key + "b", key + "\tfirst", key + "a\tz", "k\t" + key, key));
        }

        assertSorts(List.of(lines, lines.subList(0, 3)), 1, 200_000, 3, new Random(4));
    }

    @Test
    void aKeyLandsInThePartWhereHadoopPutsIt(@TempDir Path scratch) throws IOException {
        // Hadoop's hash of "a" is 31 * 1 + 'a' = 128. That of 0x80 is 31 * 1 - 128 = -97, which is masked to
        // 2147483551.
        RunFile run = map(List.of("a\tx", "\u0080"), new ScratchFolder(scratch, false), 1000, 1000, 2, new Random(5));

        assertThat(reduce(List.of(run), 128, 2, scratch)).containsExactly("a\tx");
        assertThat(reduce(List.of(run), 551, 2, scratch)).containsExactly("\u0080");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void damageToAnyByteOfARunIsFound(boolean encrypted, @TempDir Path scratch) throws IOException {
        RunFile run = map(List.of("b\t1", "a\t2"), new ScratchFolder(scratch, encrypted), 1, 1000, 2, new Random(6));
        byte[] sound = Files.readAllBytes(run.path());
        for (int i = 0; i < sound.length; i++) {
            byte[] damaged = sound.clone();
            damaged[i] ^= 1;
            Files.write(run.path(), damaged);

            assertThatThrownBy(() -> reduce(List.of(run), 0, 2, scratch)).hasMessageContaining("damaged");
        }
    }

    private static void assertSorts(List<List<String>> maps, int partitions, int budgetBytes, int fanIn, Random random)
            throws IOException {
        Path scratch = Files.createTempDirectory("varve-sort");
        try {
            List<RunFile> runs = new ArrayList<>();
            for (List<String> lines : maps) {
                runs.add(map(
                        lines,
                        new ScratchFolder(Files.createTempDirectory(scratch, "map"), random.nextBoolean()),
                        partitions,
                        budgetBytes,
                        fanIn,
                        random));
            }
            for (int partition : IntStream.range(0, partitions).toArray()) {
                assertThat(reduce(runs, partition, fanIn, scratch))
                        .isEqualTo(maps.stream()
                                .flatMap(List::stream)
                                .filter(line -> (Arrays.hashCode(key(line).getBytes(ISO_8859_1)) & Integer.MAX_VALUE)
                                                % partitions
                                        == partition)
                                .sorted(Comparator.comparing(SortTest::key))
                                .toList());
            }
        } finally {
            MoreFiles.deleteRecursively(scratch);
        }
    }

    private static RunFile map(
            List<String> lines, ScratchFolder folder, int partitions, int budgetBytes, int fanIn, Random random)
            throws IOException {

        Sorter sorter = new Sorter(folder, partitions, budgetBytes, fanIn);
        byte[] bytes = lines.stream()
                .map(line -> line + "\n")
                .collect(Collectors.joining())
                .getBytes(ISO_8859_1);
        try (LineStream collector = new LineStream(
                new LineCollector(sorter, partitions, Streaming.getDefaultInstance(), KeyEnd.getDefaultInstance()),
                folder)) {
            for (int at = 0; at < bytes.length; ) {
                int count = Math.min(bytes.length - at, 1 + random.nextInt(1 << random.nextInt(17)));
                collector.write(bytes, at, count);
                at += count;
            }
        }
        return sorter.finish();
    }

    private static List<String> reduce(List<RunFile> runs, int partition, int fanIn, Path scratch) throws IOException {
        List<String> lines = new ArrayList<>();
        try (Closer files = Closer.create()) {
            List<Segment> segments = new ArrayList<>();
            for (RunFile run : runs) {
                segments.add(run.segment(files.register(run.open()), partition));
            }
            Merger.merge(segments, fanIn, new ScratchFolder(scratch, partition % 2 == 0), record -> {
                ByteArrayOutputStream line = new ByteArrayOutputStream();
                record.copyTo(line);
                lines.add(line.toString(ISO_8859_1));
            });
        }
        return lines;
    }

    private static String line(Random random) {
        StringBuilder line = new StringBuilder("a".repeat(random.nextInt(3) * 4));
        random.ints(random.nextInt(random.nextInt(50) == 0 ? 300 : 7), 0, ALPHABET.length())
                .forEach(index -> line.append(ALPHABET.charAt(index)));
        return line.toString();
    }

    private static String key(String line) {
        return line.substring(0, (line + "\t").indexOf('\t'));
    }
}
