package io.varve.compute.stream;

import com.google.common.base.Splitter;
import com.google.common.primitives.Longs;
import io.varve.compute.job.JobLimits;
import io.varve.compute.job.NonRetryableException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;

/**
 * Extracts Hadoop streaming's {@code reporter:} lines from a command's stderr. A malformed one is left in the stderr.
 */
final class Reporter extends OutputStream {
    private static final String PREFIX = "reporter:";
    private static final String COUNTER = PREFIX + "counter:";
    private static final String STATUS = PREFIX + "status:";
    private static final int MAX_LINE_BYTES = 512;

    private final OutputStream stderr;
    private final ObjLongConsumer<String> counters;
    private final Consumer<String> status;
    private final Set<String> names = new HashSet<>();
    /** The current line, buffered for as long as it could still be a {@code reporter:} line. */
    private final LineBuffer held = new LineBuffer();

    private final LineBuffer passed = new LineBuffer();
    private boolean ordinary;

    Reporter(OutputStream stderr, ObjLongConsumer<String> counters, Consumer<String> status) {
        this.stderr = stderr;
        this.counters = counters;
        this.status = status;
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        passed.clear();
        for (int at = offset; at < offset + length; at++) {
            byte next = bytes[at];
            if (ordinary) {
                passed.add(next);
                ordinary = next != '\n';
                continue;
            }
            held.add(next);
            int size = held.size();
            if (next == '\n' && understand()) {
                held.clear();
            } else if (next == '\n'
                    || size > MAX_LINE_BYTES
                    || (size <= PREFIX.length() && next != PREFIX.charAt(size - 1))) {
                passed.add(held.bytes(), 0, size);
                held.clear();
                ordinary = next != '\n';
            }
        }
        stderr.write(passed.bytes(), 0, passed.size());
    }

    /** Ends the last line. The stream can then be used for another command. */
    @Override
    public void flush() throws IOException {
        if (!understand()) {
            stderr.write(held.bytes(), 0, held.size());
        }
        held.clear();
        ordinary = false;
    }

    private boolean understand() throws NonRetryableException {
        String line = new String(held.bytes(), 0, held.size(), StandardCharsets.UTF_8).strip();
        if (line.startsWith(STATUS)) {
            status.accept(line.substring(STATUS.length()).strip());
            return true;
        } else if (!line.startsWith(COUNTER)) {
            return false;
        }
        List<String> parts = Splitter.on(',').trimResults().splitToList(line.substring(COUNTER.length()));
        Long amount = parts.size() == 3 ? Longs.tryParse(parts.get(2)) : null;
        if (amount == null) {
            return false;
        }
        String name = parts.get(0) + ":" + parts.get(1);
        if (names.add(name) && names.size() > JobLimits.TASK_COUNTERS) {
            throw new NonRetryableException(
                    "A task may report at most %d counters.".formatted(JobLimits.TASK_COUNTERS));
        }
        counters.accept(name, amount);
        return true;
    }
}
