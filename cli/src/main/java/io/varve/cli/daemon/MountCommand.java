package io.varve.cli.daemon;

import io.varve.cli.common.ConfOption;
import io.varve.daemon.runtime.DaemonRunner;
import io.varve.fuse.mount.Mount;
import io.varve.fuse.mount.MountOptions;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(description = {"Mount the cluster.", "Returns when the mount is usable; umount ends it."})
public final class MountCommand implements Callable<Integer> {
    /**
     * Effectively no limit: the mount process has its own limit on waiting for the cluster, which an option can raise.
     */
    private static final Duration START_LIMIT = Duration.ofDays(1);

    private static final Path NO_FILE = Path.of("/dev/null");

    @Parameters(paramLabel = "MOUNTPOINT", description = "An empty directory.")
    private Path mountPoint = Path.of("");

    @Mixin
    private ConfOption conf = new ConfOption();

    @Option(names = "-o", paramLabel = "OPTIONS", description = "Mount options with commas between them.")
    private List<String> options = new ArrayList<>();

    @Option(names = "--foreground", description = "Stay until unmounted, and log to stderr.")
    private boolean foreground;

    @Option(names = "--log", paramLabel = "FILE", description = "Where a mount in the background appends its log.")
    private @Nullable Path log;

    @Option(names = "--pid-file", paramLabel = "FILE", description = "Where a mount in the background puts its pid.")
    private Path pidFile = NO_FILE;

    /** The arguments of {@code varve} that serve a mount. */
    public static List<String> inForeground(Path conf, Path mountPoint, String options) {
        List<String> arguments =
                new ArrayList<>(List.of("mount", mountPoint.toString(), "--foreground", "--conf", conf.toString()));
        if (!options.isEmpty()) {
            arguments.addAll(List.of("-o", options));
        }
        return arguments;
    }

    @Override
    public Integer call() throws IOException {
        Config config = conf.load();
        Path target = mountPoint.toAbsolutePath();
        String joined = String.join(",", options);
        if (foreground) {
            if (log != null || !pidFile.equals(NO_FILE)) {
                throw FsException.of(Code.EINVAL, "--log and --pid-file do not go with --foreground.");
            }
            DaemonRunner.run(
                    "The mount at " + target,
                    config.with(Setting.HTTP, MountOptions.parse(joined).http()),
                    () -> Mount.start(config, target, joined));
            return 0;
        }
        Path output = log != null ? log.toAbsolutePath() : Files.createTempFile("varve-mount", ".log");
        try {
            BackgroundDaemon.start(
                            "The mount", inForeground(config.file(), target, joined), output, pidFile.toAbsolutePath())
                    .awaitReady(START_LIMIT);
        } finally {
            if (log == null) {
                Files.delete(output);
            }
        }
        return 0;
    }
}
