package io.varve.protocol.meta;

import io.varve.protocol.config.Units;
import io.varve.protocol.wire.Interval;
import java.time.Duration;
import java.util.Map;

/** The intervals of a schedule of snapshots. */
public final class Intervals {
    public static final Duration HOUR = Duration.ofHours(1);
    public static final Duration DAY = Duration.ofDays(1);
    public static final Duration WEEK = Duration.ofDays(7);

    private static final Map<Duration, String> NAMES = Map.of(HOUR, "hourly", DAY, "daily", WEEK, "weekly");

    private Intervals() {}

    /** Such as "hourly" or "every-10m". The names of its snapshots start with it. */
    public static String name(Interval interval) {
        Duration length = Duration.ofSeconds(interval.getSeconds());
        return NAMES.getOrDefault(length, "every-" + Units.describe(length));
    }
}
