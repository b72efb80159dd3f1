package io.varve.cli.daemon;

import io.varve.cli.common.Sentences;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Daemon;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.ServiceDaemon;
import io.varve.web.monitor.Monitor;
import java.io.Closeable;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a daemon in this process until it is told to stop, or stops by itself. */
public final class Foreground {
    /** Ends the line that a daemon logs once it serves; {@link Background} waits for it. */
    static final String READY = " is ready.";

    private static final Duration CLOSE_MARGIN = Duration.ofSeconds(30);

    private Foreground() {}

    public interface Starter {
        Daemon start() throws IOException;
    }

    public static void run(String name, Config config, Starter starter) throws IOException {
        run(name, config, null, starter);
    }

    /** A daemon with such a role sends heartbeats from here; meta and chunk servers have their own. */
    public static void run(String name, Config config, ServiceDaemon.@Nullable Role role, Starter starter)
            throws IOException {
        DaemonLog.install();
        Daemon daemon = starter.start();
        CompletableFuture<Void> told = StopSignals.intercept();
        Logger log = LoggerFactory.getLogger("varve");
        Duration closeLimit = config.get(Setting.CLUSTER_WAIT).plus(CLOSE_MARGIN);
        try (daemon;
                HostAgent agent = new HostAgent(config);
                DaemonHeartbeats heartbeats =
                        role == null ? null : new DaemonHeartbeats(config, agent.transport(), role);
                Closeable monitor = Monitor.start(config, daemon)) {
            try {
                log.info("{}{}", name, READY);
                ServiceManager.ready();
                Waits.await(CompletableFuture.anyOf(daemon.stopped(), told));
            } finally {
                ServiceManager.stopping(told.isDone());
                haltAfter(closeLimit, name);
            }
        }
        if (daemon.stopped().isDone()) {
            Waits.await(daemon.stopped());
        }
        log.info("{} has stopped.", name);
    }

    private static void haltAfter(Duration limit, String name) {
        Runnable halt = () -> {
            Sentences.print("%s did not stop cleanly within %d s.".formatted(name, limit.toSeconds()));
            Runtime.getRuntime().halt(1);
        };
        Threads.timer("varve-halt").schedule(halt, limit.toMillis(), TimeUnit.MILLISECONDS);
    }
}
