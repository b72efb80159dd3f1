package io.varve.compute.schedule;

import io.varve.compute.input.RecordScanner;
import io.varve.compute.wire.Split;
import io.varve.compute.wire.TaskId;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The tasks that scan a job's CSV files for quotes, in any order. Chained from a file's start, their results say whether
 * a split starts inside quotes, and its map waits for that.
 */
final class Scans {
    final Phase phase;

    private final List<Task> maps;
    /** The state of quoting after each scan, counted from 1 as in Split.after_scan. */
    private final int[] states;

    private int chained;
    private int readyMaps;

    /** Both are in the order of the input. */
    Scans(List<Split> splits, List<Task> maps) {
        this.maps = maps;
        phase = new Phase(IntStream.range(0, splits.size())
                .mapToObj(index -> new Task(
                        TaskId.newBuilder().setScan(true).setIndex(index).build(), splits.get(index)))
                .toList());
        phase.release(Long.MAX_VALUE);
        states = new int[splits.size() + 1];
        states[0] = RecordScanner.RECORD_START;
    }

    /** How many of the first maps can start. */
    int readyMaps() {
        for (; chained < phase.tasks.size() && phase.tasks.get(chained).isDone(); chained++) {
            Task scan = phase.tasks.get(chained);
            states[chained + 1] = RecordScanner.stateAfter(states[scan.split.getAfterScan()], scan.quoteTransition);
        }
        while (readyMaps < maps.size() && maps.get(readyMaps).split.getAfterScan() <= chained) {
            readyMaps++;
        }
        return readyMaps;
    }

    /** For a map that can start. */
    Split withState(Split split) {
        if (split.getAfterScan() > chained) {
            throw new IllegalStateException("A map was started before the scans that it needs.");
        }
        return split.getAfterScan() == 0
                ? split
                : split.toBuilder().setQuoteState(states[split.getAfterScan()]).build();
    }
}
