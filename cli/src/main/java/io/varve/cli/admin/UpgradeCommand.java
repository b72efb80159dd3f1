package io.varve.cli.admin;

import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Tables;
import io.varve.client.api.ClusterAdmin;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.ProcessVersion;
import io.varve.protocol.wire.Software;
import io.varve.protocol.wire.UpgradeStatus;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "upgrade", description = "Follow an upgrade, and finish it.")
final class UpgradeCommand {
    @Command(name = "status", description = "Show the cluster's feature level, and what each process runs.")
    void status(@Mixin ConfOption conf) throws IOException {
        UpgradeStatus status = ask(conf, false);
        System.out.print(summary(status));
        System.out.print(Tables.of(
                List.of("ROLE", "NAME", "VERSION", "HIGHEST LEVEL"),
                status.getProcessesList().stream().map(UpgradeCommand::row)));
    }

    @Command(
            name = "finish",
            description = {
                "Raise the feature level, once every server runs the new release.",
                "The previous release cannot be put back afterwards."
            })
    void finish(@Mixin ConfOption conf) throws IOException {
        System.out.print(summary(ask(conf, true)));
    }

    private static UpgradeStatus ask(ConfOption conf, boolean finish) throws IOException {
        try (ClusterAdmin admin = conf.admin()) {
            return admin.upgrade(finish);
        }
    }

    private static String summary(UpgradeStatus status) {
        return status.getFeatureLevel() < status.getHighestLevel()
                ? "The cluster is at feature level %d. When every server supports %d, run 'varve admin upgrade finish'.%n"
                        .formatted(status.getFeatureLevel(), status.getHighestLevel())
                : "The cluster is at feature level %d, the highest.%n".formatted(status.getFeatureLevel());
    }

    private static List<String> row(ProcessVersion process) {
        Software software = process.getSoftware();
        String version = software.getVersion().isEmpty() ? "unknown" : software.getVersion();
        return List.of(
                process.getRole().name().toLowerCase(Locale.ROOT).replace('_', '-'),
                ErrorLine.printable(process.getName()),
                process.hasSoftware() ? ErrorLine.printable(version) : "down",
                process.hasSoftware() ? Integer.toString(FeatureLevel.of(software.getHighestLevel())) : "-");
    }
}
