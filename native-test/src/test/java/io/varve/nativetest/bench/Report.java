package io.varve.nativetest.bench;

import com.google.common.math.Quantiles;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;

/** Median times, and Varve's speed as a multiple of the peer's and the limit's in the same round. */
final class Report {
    private final Map<String, Map<String, List<Double>>> seconds = new LinkedHashMap<>();

    void add(String row, String contender, double taken) {
        seconds.computeIfAbsent(row, key -> new HashMap<>())
                .computeIfAbsent(contender, key -> new ArrayList<>())
                .add(taken);
    }

    @Override
    public String toString() {
        StringBuilder table = new StringBuilder("""
                | Work | Varve, s | Peer | Peer, s | Speed against the peer | Limit, s | Speed against the limit |
                | --- | --- | --- | --- | --- | --- | --- |
                """);
        seconds.forEach((row, times) -> {
            List<Double> varve = times.get(Contender.VARVE);
            String peer = times.keySet().stream()
                    .filter(name -> !name.equals(Contender.VARVE) && !name.equals(Contender.LIMIT))
                    .findAny()
                    .orElse("");
            table.append("| %s | %s | %s | %s | %s |\n"
                    .formatted(
                            row,
                            number(Quantiles.median().compute(varve)),
                            peer,
                            against(varve, times.get(peer)),
                            against(varve, times.get(Contender.LIMIT))));
        });
        return table.toString();
    }

    private static String against(List<Double> varve, List<Double> other) {
        if (other == null) {
            return "|";
        }
        List<Double> ratios = IntStream.range(0, varve.size())
                .mapToObj(round -> other.get(round) / varve.get(round))
                .toList();
        return "%s | %s (%s to %s)"
                .formatted(
                        number(Quantiles.median().compute(other)),
                        number(Quantiles.median().compute(ratios)),
                        number(Collections.min(ratios)),
                        number(Collections.max(ratios)));
    }

    private static String number(double value) {
        return String.format(Locale.ROOT, value < 10 ? "%.2f" : "%.1f", value);
    }
}
