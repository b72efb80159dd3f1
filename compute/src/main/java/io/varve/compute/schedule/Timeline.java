package io.varve.compute.schedule;

import io.varve.compute.wire.AttemptSpan;
import io.varve.compute.wire.AttemptSpan.Outcome;
import io.varve.compute.wire.JobRecord;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * When and where a job's attempts ran. It keeps the first 1,000 attempts, and then up to 500 more that are reduces or
 * did not succeed.
 */
final class Timeline {
    static final int KEPT_OF_ANY_KIND = 1000;
    static final int KEPT = 1500;

    private final List<AttemptSpan> finished = new ArrayList<>();
    private int leftOut;

    void add(Attempt attempt, Outcome outcome) {
        if (attempt.task.id.getScan()) {
            return;
        }
        boolean ordinary = outcome == Outcome.SUCCEEDED && !attempt.task.id.getReduce();
        if (finished.size() < (ordinary ? KEPT_OF_ANY_KIND : KEPT)) {
            finished.add(span(attempt)
                    .setOutcome(outcome)
                    .setEndMillis(System.currentTimeMillis())
                    .build());
        } else {
            leftOut++;
        }
    }

    void describe(JobRecord.Builder record, List<Attempt> running) {
        List<AttemptSpan> spans = new ArrayList<>(finished);
        running.stream()
                .limit(KEPT_OF_ANY_KIND)
                .forEach(attempt -> spans.add(span(attempt).build()));
        spans.sort(Comparator.comparingLong(AttemptSpan::getStartMillis));
        record.addAllTimeline(spans).setTimelineLeftOut(leftOut + finished.size() + running.size() - spans.size());
    }

    private static AttemptSpan.Builder span(Attempt attempt) {
        return AttemptSpan.newBuilder()
                .setTask(attempt.task.id)
                .setHost(attempt.worker.host())
                .setStartMillis(attempt.startMillis);
    }
}
