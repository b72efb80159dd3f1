package io.varve.cli.common;

import com.google.common.base.Strings;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Text in aligned columns. */
public final class Tables {
    private Tables() {}

    /** Starts with a blank line. */
    public static String of(List<String> heading, Stream<List<String>> body) {
        List<List<String>> rows = Stream.concat(Stream.of(heading), body).toList();
        int[] widths = new int[heading.size()];
        rows.forEach(row ->
                Arrays.setAll(widths, i -> Math.max(widths[i], row.get(i).length())));
        return rows.stream()
                .map(row -> IntStream.range(0, widths.length)
                        .mapToObj(i -> Strings.padEnd(row.get(i), widths[i], ' '))
                        .collect(Collectors.joining("  "))
                        .stripTrailing())
                .collect(Collectors.joining("\n", "\n", "\n"));
    }
}
