package io.varve.cli.admin;

import io.varve.cli.common.Arguments;
import io.varve.cli.common.ConfOption;
import io.varve.client.api.ClusterAdmin;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "wait-healthy",
        description =
                "Wait until every server is up and every chunk has its copies, so that the next host can restart.")
final class WaitHealthyCommand implements Callable<Integer> {
    private static final Duration POLL = Duration.ofMillis(250);
    /** The cluster must stay healthy for this long, which is more than the leader takes to notice a dead server. */
    private static final Duration STEADY = Duration.ofSeconds(3);

    /** Problems are printed after this long. A restart is over by then, so what remains needs an admin. */
    private static final Duration TELL_AFTER = Duration.ofMinutes(1);

    @Option(names = "--limit", paramLabel = "TIME", description = "When to give up (default: 30m).")
    private String limit = "30m";

    @Option(names = "--storage", description = "Do not wait for compute and web daemons.")
    private boolean storageOnly;

    @Mixin
    private ConfOption conf = new ConfOption();

    @Override
    public Integer call() throws FsException {
        Duration longest = Arguments.duration("--limit", limit);
        long start = System.nanoTime();
        boolean told = false;
        try (ClusterAdmin admin = new ClusterAdmin(conf.load(), longest)) {
            // Counted from the first answer, since starting and finding a leader can themselves take that long.
            ClusterStatus status = admin.status();
            for (long troubled = System.nanoTime(); ; status = admin.status()) {
                boolean hasProblems = status.getProblemsCount() > 0 && !(storageOnly && status.getStorageHealthy());
                if (hasProblems || !status.getWritable() || status.getChunksAtRisk() > 0) {
                    troubled = System.nanoTime();
                    if (!told && troubled - start > TELL_AFTER.toNanos() && status.getProblemsCount() > 0) {
                        told = true;
                        ErrorLine.print("Waiting: " + String.join(" ", status.getProblemsList()));
                    }
                    if (troubled - start > longest.toNanos()) {
                        throw FsException.of(
                                Code.EBUSY,
                                "The cluster is not healthy after %s: %s",
                                limit,
                                String.join(" ", status.getProblemsList()));
                    }
                } else if (System.nanoTime() - troubled >= STEADY.toNanos()) {
                    return 0;
                }
                Waits.pause(POLL);
            }
        }
    }
}
