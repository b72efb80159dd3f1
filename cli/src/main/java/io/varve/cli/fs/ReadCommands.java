package io.varve.cli.fs;

import com.google.common.base.Strings;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Totals;
import io.varve.protocol.wire.Summary;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** {@code -cat}, {@code -test} and {@code -du}. */
final class ReadCommands {
    private static final int BUFFER_BYTES = 1 << 20;

    private ReadCommands() {}

    static void cat(Invocation run) throws IOException {
        byte[] buffer = new byte[BUFFER_BYTES];
        run.forEach(new Flags(run.arguments, 1, Integer.MAX_VALUE, "ignoreCrc").operands, item -> {
            try (VarveFile file = item.open()) {
                int count = BUFFER_BYTES;
                for (long at = 0; count == BUFFER_BYTES && run.console.outputFailure() == null; at += count) {
                    count = file.read(at, ByteBuffer.wrap(buffer));
                    run.console.write(buffer, count);
                }
            }
        });
        if (run.console.outputFailure() != null) {
            throw new IOException("Unable to write to output stream.");
        }
    }

    static void test(Invocation run) throws IOException {
        Flags flags = new Flags(run.arguments, 1, 1, "e", "d", "f", "s", "z", "w", "r");
        if (flags.options().size() != 1) {
            throw new Flags.Misuse(flags.options().isEmpty() ? "No test flag given" : "Only one test flag is allowed");
        }
        List<ClusterFile> matches = run.names.expand(flags.operands.get(0));
        if (matches.isEmpty()) {
            throw new PathFailure(flags.operands.get(0), PathFailure.ABSENT);
        }
        for (ClusterFile match : matches) {
            ClusterFile item = match.followed();
            if (!item.exists()
                    || item.stat().isSymlink()
                    || !holds(run, flags.options().iterator().next(), item)) {
                run.failSilently();
            }
        }
    }

    private static boolean holds(Invocation run, String test, ClusterFile item) throws IOException {
        return switch (test) {
            case "d" -> item.isDirectory();
            case "f" -> item.stat().isRegular();
            case "s" -> item.length() > 0;
            case "z" -> item.length() == 0;
            case "r", "w" -> run.names.files().fs().allows(item.stat().handle(), test.equals("r") ? 4 : 2);
            default -> true;
        };
    }

    static void du(Invocation run, boolean alwaysSummary) throws IOException {
        Flags flags = new Flags(run.arguments, 0, Integer.MAX_VALUE, "s", "h", "v", "x");
        List<List<String>> rows = new ArrayList<>();
        ClusterFile.ItemVisitor addRow = item -> {
            Summary total = run.names.files().fs().summarize(item.stat().handle());
            rows.add(List.of(
                    Sizes.show(Totals.length(total), flags.has("h")),
                    Sizes.show(total.getConsumed(), flags.has("h")),
                    item.shown()));
        };
        run.forEach(flags.operandsOrHome(), item -> {
            if (item.isDirectory() && !alwaysSummary && !flags.has("s")) {
                item.list(child -> run.attempt(child, () -> addRow.visit(child)));
            } else {
                addRow.visit(item);
            }
        });
        if (flags.has("v") && !rows.isEmpty()) {
            rows.add(0, List.of("SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"));
        }
        int[] widths = new int[2];
        for (List<String> row : rows) {
            widths[0] = Math.max(widths[0], row.get(0).length());
            widths[1] = Math.max(widths[1], row.get(1).length());
        }
        for (List<String> row : rows) {
            run.console.println(String.join(
                    "  ",
                    Strings.padEnd(row.get(0), widths[0], ' '),
                    Strings.padEnd(row.get(1), widths[1], ' '),
                    row.get(2)));
        }
    }
}
