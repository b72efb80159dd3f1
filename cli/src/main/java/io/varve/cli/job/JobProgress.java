package io.varve.cli.job;

import io.varve.compute.wire.JobStatus;
import io.varve.compute.wire.PhaseStatus;
import me.tongfei.progressbar.ConsoleProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;
import org.jspecify.annotations.Nullable;

/** A progress bar on stderr. It appears at the first status of a running job, so a quick job shows none. */
final class JobProgress implements AutoCloseable {
    private static final int STEPS = 100;
    private static final int COLUMNS = 79;
    private static final int REDRAW_MILLIS = 250;

    private @Nullable ProgressBar bar;

    void show(JobStatus status) {
        if (bar == null) {
            bar = new ProgressBarBuilder()
                    .setInitialMax(STEPS)
                    .setStyle(ProgressBarStyle.ASCII)
                    .setUpdateIntervalMillis(REDRAW_MILLIS)
                    .continuousUpdate()
                    .hideEta()
                    .clearDisplayOnFinish()
                    .setConsumer(new ConsoleProgressBarConsumer(System.err, COLUMNS))
                    .build();
        }
        bar.stepTo(JobText.percent(status))
                .setExtraMessage(tasks("map", status.getMaps()) + tasks(" reduce", status.getReduces()));
    }

    @Override
    public void close() {
        if (bar != null) {
            bar.close();
        }
    }

    private static String tasks(String name, PhaseStatus phase) {
        return phase.getTasks() == 0 ? "" : name + " " + phase.getDone() + "/" + phase.getTasks();
    }
}
