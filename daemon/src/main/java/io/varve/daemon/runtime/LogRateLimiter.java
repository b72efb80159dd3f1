package io.varve.daemon.runtime;

import com.google.common.base.Ascii;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.regex.Pattern;

/**
 * Lets through the first ten messages of a kind, and then one a minute. Messages that differ only in their numbers are
 * of one kind.
 */
final class LogRateLimiter {
    static final long LEAVE_OUT = -1;

    private static final int BURST = 10;
    private static final long PERIOD_NANOS = Duration.ofMinutes(1).toNanos();
    private static final int MAX_KINDS = 1024;
    private static final int TELLING_CHARACTERS = 160;
    private static final Pattern NUMBER = Pattern.compile("\\p{XDigit}{8,}|[0-9]+");

    private final LongSupplier nanos;
    private final Map<String, Kind> kinds = new LinkedHashMap<>(16, 0.75f, true);

    private static final class Kind {
        long allowance = BURST;
        long refilledNanos;
        long leftOut;

        Kind(long nowNanos) {
            refilledNanos = nowNanos;
        }
    }

    LogRateLimiter(LongSupplier nanos) {
        this.nanos = nanos;
    }

    /**
     * Returns {@link #LEAVE_OUT} to drop the message, or else how many of its kind have been dropped since the last one
     * logged.
     */
    long admit(String message) {
        long now = nanos.getAsLong();
        String name = Ascii.truncate(NUMBER.matcher(message).replaceAll("0"), TELLING_CHARACTERS, "");
        Kind kind = kinds.computeIfAbsent(name, first -> new Kind(now));
        if (kinds.size() > MAX_KINDS) {
            kinds.remove(kinds.keySet().iterator().next());
        }
        long periods = (now - kind.refilledNanos) / PERIOD_NANOS;
        kind.allowance = Math.min(BURST, kind.allowance + periods);
        kind.refilledNanos += periods * PERIOD_NANOS;
        if (kind.allowance == 0) {
            kind.leftOut++;
            return LEAVE_OUT;
        }
        kind.allowance--;
        long leftOut = kind.leftOut;
        kind.leftOut = 0;
        return leftOut;
    }
}
