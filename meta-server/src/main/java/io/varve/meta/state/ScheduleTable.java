package io.varve.meta.state;

import io.varve.meta.stored.Schedule;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;

/** The directories of which the leader takes snapshots. */
public final class ScheduleTable {
    private final NavigableMap<Long, Schedule> byDirectory = new TreeMap<>();

    ScheduleTable(List<Schedule> schedules) {
        schedules.forEach(this::put);
    }

    /** Callers only read it. */
    public NavigableMap<Long, Schedule> byDirectory() {
        return byDirectory;
    }

    public void put(Schedule schedule) {
        byDirectory.put(schedule.getDirectory(), schedule);
    }

    public void remove(long directory) {
        byDirectory.remove(directory);
    }
}
