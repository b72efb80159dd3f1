package io.varve.daemon.runtime;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.LeaderLine;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.AdminRequest;
import io.varve.protocol.wire.ChangedSettings;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A daemon reads its settings only when it starts, so this tells the leader for as long as the file says otherwise. */
final class SettingsWatch implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(SettingsWatch.class);
    private static final Duration PERIOD = Duration.ofSeconds(2);

    private final String name;
    private final Config config;
    private final LeaderLine leader;
    private final ScheduledExecutorService thread = Threads.timer("varve-settings");

    SettingsWatch(String name, Config config, Transport transport) throws FsException {
        this.name = name;
        this.config = config;
        leader = new LeaderLine(transport, config, PERIOD);
        thread.scheduleWithFixedDelay(this::compare, PERIOD.toMillis(), PERIOD.toMillis(), TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() {
        thread.shutdownNow();
    }

    private void compare() {
        ChangedSettings.Builder changed = ChangedSettings.newBuilder().setDaemon(name);
        try {
            // A running daemon learns the meta servers from the cluster, so that setting needs no restart.
            config.changedInFile().stream()
                    .filter(key -> !key.equals(Setting.META_SERVERS.key()))
                    .forEach(changed::addKeys);
        } catch (FsException e) {
            changed.setFailure(e.getMessage());
        }
        try {
            if (changed.getKeysCount() > 0 || !changed.getFailure().isEmpty()) {
                leader.call(
                        MetaRequest.newBuilder()
                                .setAdmin(AdminRequest.newBuilder().setChangedSettings(changed.setHost(config.host()))),
                        PERIOD);
            }
        } catch (FsException e) {
            LOG.debug("The leader was not told of the changed settings: {}", e.getMessage());
        }
    }
}
