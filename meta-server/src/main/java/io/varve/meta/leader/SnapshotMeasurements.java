package io.varve.meta.leader;

import io.varve.meta.namespace.ExclusiveBytes;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.meta.upkeep.Surveyor;
import io.varve.protocol.wire.SnapshotQuery;
import io.varve.protocol.wire.SnapshotReport;
import java.time.Duration;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Measures in the background what each snapshot alone holds, when somebody asks, with at most a fifth of one core. */
final class SnapshotMeasurements {
    private static final Logger LOG = LoggerFactory.getLogger(SnapshotMeasurements.class);
    private static final int PAUSE_PER_MEASUREMENT = 4;

    private final LeaderContext context;
    private final Surveyor surveyor;
    private Map<Long, Long> bytesByEpoch = Map.of();
    private long begun;
    private long finished;
    private boolean wanted;
    private long endedNanos;
    private Duration lastLength = Duration.ZERO;

    SnapshotMeasurements(LeaderContext context, Surveyor surveyor) {
        this.context = context;
        this.surveyor = surveyor;
        endedNanos = context.now();
    }

    /** Fills in the numbers of the latest measurement and of the next, which it starts if that is asked for. */
    void describe(SnapshotQuery query, SnapshotReport.Builder report) {
        report.setMeasurement(finished).setNextMeasurement(begun + 1);
        wanted |= query.getMeasure();
        tick();
    }

    /** As of the latest measurement. */
    Map<Long, Long> bytesByEpoch() {
        return bytesByEpoch;
    }

    void tick() {
        if (!wanted
                || begun > finished
                || !context.hasPassed(lastLength.multipliedBy(PAUSE_PER_MEASUREMENT), endedNanos)) {
            return;
        }
        wanted = false;
        begun++;
        long startedNanos = context.now();
        surveyor.withFrozenState(ExclusiveBytes::measure)
                .whenCompleteAsync(
                        (bytes, failure) -> {
                            finished = begun;
                            endedNanos = context.now();
                            lastLength = Duration.ofNanos(endedNanos - startedNanos);
                            bytesByEpoch = failure == null ? bytes : Map.of();
                            if (failure != null) {
                                LOG.error("Could not measure the snapshots", failure);
                            }
                        },
                        context.locked());
    }
}
