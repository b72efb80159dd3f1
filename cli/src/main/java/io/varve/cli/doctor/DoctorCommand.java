package io.varve.cli.doctor;

import io.varve.cli.common.ConfOption;
import io.varve.cli.common.EncryptionText;
import io.varve.cli.common.Messages;
import io.varve.client.model.UserNames;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.KerberosPass;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        description = {
            "Check FUSE, limits, disks, certificates, reachability and clocks, from this machine.",
            "Says how to mend what is amiss, but leaves that to you. Fails if it finds a fault."
        })
public final class DoctorCommand implements Callable<Integer> {
    @Mixin
    private ConfOption conf = new ConfOption();

    @Override
    public Integer call() throws IOException {
        Findings findings = new Findings();
        findings.check("FUSE", MachineChecks::fuse);
        findings.check("limits", MachineChecks::limits);
        findings.check("configuration", this::checkCluster);
        if (findings.faults() > 0) {
            throw FsException.of(Code.EIO, "Found %s.", Messages.count(findings.faults(), "fault"));
        }
        return 0;
    }

    private static void checkKeys(Findings findings, Config config) throws IOException {
        EncryptionText.sharedDisk(config)
                .ifPresent(sentence ->
                        findings.warn(sentence, "move the folder of keys to another disk, and link to it."));
    }

    private void checkCluster(Findings findings) throws IOException {
        Config config = conf.load();
        findings.ok("%s is for cluster %s.".formatted(config.file(), config.get(Setting.CLUSTER_ID)));
        if (KerberosPass.isNeeded(config)) {
            // No server runs on such a machine, and without a ticket none can be reached.
            String user = UserNames.user(KerberosPass.self(config).getUid());
            findings.ok("Your Kerberos ticket makes you %s.".formatted(user));
        } else {
            findings.check("disks", new DiskChecks(config));
            findings.check("encryption", found -> checkKeys(found, config));
            findings.check("certificates", new CertificateChecks(config));
        }
        ClusterChecks cluster = new ClusterChecks(config);
        findings.check("reachability", cluster::reachability);
        findings.check("clocks", cluster::clocks);
    }
}
