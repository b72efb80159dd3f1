package io.varve.cli.daemon;

import io.varve.daemon.backup.BackupSchedule;
import io.varve.daemon.runtime.DaemonRunner;
import io.varve.daemon.trash.TrashEmptier;
import io.varve.daemon.trash.TrashRetention;
import io.varve.meta.server.MetaServer;
import io.varve.protocol.config.Config;
import io.varve.protocol.daemon.Daemon;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(description = {"Run a meta server in the foreground.", "On an empty data folder it joins the running group."})
public final class MetaServerCommand implements Callable<Integer> {
    @Mixin
    private ServerOptions server = new ServerOptions();

    @Option(
            names = "--found",
            description = "Make a new cluster's first member in the empty data folder, and exit. Done once a cluster.")
    private boolean found;

    @Override
    public Integer call() throws IOException {
        Config config = server.load(Role.META);
        if (found) {
            MetaServer.found(config);
        } else {
            DaemonRunner.run(config.name(), config, () -> start(config));
        }
        return 0;
    }

    private static Daemon start(Config config) throws IOException {
        MetaServer server = MetaServer.start(config);
        TrashRetention.publish(config);
        TrashEmptier trash = new TrashEmptier(config, server::isLeader);
        server.stopped().whenComplete((done, failure) -> trash.close());
        BackupSchedule backups = new BackupSchedule(config);
        server.stopped().whenComplete((done, failure) -> backups.close());
        return server;
    }
}
