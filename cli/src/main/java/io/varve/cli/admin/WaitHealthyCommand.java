package io.varve.cli.admin;

import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Sentences;
import io.varve.client.api.ClusterAdmin;
import io.varve.protocol.config.Units;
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
    /** Longer than the leader takes to notice that a server has gone. */
    private static final Duration STEADY = Duration.ofSeconds(3);

    /** Longer than a restart takes. What is still amiss by then needs someone to act. */
    private static final Duration TELL_AFTER = Duration.ofMinutes(1);

    @Option(names = "--limit", paramLabel = "TIME", description = "When to give up (default: 30m).")
    private String limit = "30m";

    @Option(names = "--storage", description = "Do not wait for compute and web daemons.")
    private boolean storageOnly;

    @Mixin
    private ConfOption conf = new ConfOption();

    @Override
    public Integer call() throws FsException {
        Duration longest = longest();
        long start = System.nanoTime();
        boolean told = false;
        try (ClusterAdmin admin = new ClusterAdmin(conf.load(), longest)) {
            for (long troubled = start; System.nanoTime() - troubled < STEADY.toNanos(); Waits.pause(POLL)) {
                ClusterStatus status = admin.status();
                long excused = storageOnly
                        ? status.getDaemonsList().stream()
                                .filter(daemon -> !daemon.getUp())
                                .count()
                        : 0;
                if (status.getProblemsCount() > excused || !status.getWritable() || status.getChunksAtRisk() > 0) {
                    troubled = System.nanoTime();
                    if (!told && troubled - start > TELL_AFTER.toNanos() && status.getProblemsCount() > 0) {
                        told = true;
                        Sentences.print("Waiting: " + String.join(" ", status.getProblemsList()));
                    }
                    if (troubled - start > longest.toNanos()) {
                        throw FsException.of(
                                Code.EBUSY,
                                "The cluster is not healthy after %s: %s",
                                limit,
                                String.join(" ", status.getProblemsList()));
                    }
                }
            }
        }
        return 0;
    }

    private Duration longest() throws FsException {
        try {
            return Units.duration(limit);
        } catch (IllegalArgumentException e) {
            throw FsException.of(Code.EINVAL, "--limit must be %s, not '%s'.", e.getMessage(), limit);
        }
    }
}
