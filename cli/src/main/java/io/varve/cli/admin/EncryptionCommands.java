package io.varve.cli.admin;

import io.varve.cli.common.ConfOption;
import io.varve.cli.common.EncryptionText;
import io.varve.cli.daemon.Role;
import io.varve.cli.daemon.ServerOptions;
import io.varve.client.api.ClusterAdmin;
import io.varve.meta.audit.AuditCipher;
import io.varve.meta.encryption.Keyring;
import io.varve.protocol.config.Config;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.EncryptionStatus;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The commands for encryption at rest. */
final class EncryptionCommands {
    private static final Duration POLL = Duration.ofMillis(500);

    private EncryptionCommands() {}

    abstract static class KeyChange implements Callable<Integer> {
        @Mixin
        private ConfOption conf = new ConfOption();

        @Option(names = "--wait", description = "Return only when everything is under the key.")
        private boolean waits;

        abstract boolean wantsNewKey(boolean encrypted) throws FsException;

        @Override
        public Integer call() throws IOException {
            try (ClusterAdmin admin = conf.admin()) {
                long key = admin.status().getEncryption().getKey();
                if (wantsNewKey(key != Keys.PLAIN)) {
                    admin.replaceKey(key);
                }
                EncryptionText.printAdvice(conf.load());
                EncryptionStatus status = admin.status().getEncryption();
                System.out.println(EncryptionText.progress(status));
                if (waits && status.getUnfinishedCount() > 0) {
                    while (status.getUnfinishedCount() > 0) {
                        Waits.pause(POLL);
                        status = admin.status().getEncryption();
                    }
                    System.out.println(EncryptionText.progress(status));
                }
            }
            return 0;
        }
    }

    @Command(
            name = "encrypt",
            description = {
                "Turn on encryption at rest, for good.",
                "What is stored already is rewritten in the background; 'varve status' shows how far."
            })
    static final class Encrypt extends KeyChange {
        @Override
        boolean wantsNewKey(boolean encrypted) {
            return !encrypted;
        }
    }

    @Command(
            name = "rotate-key",
            description = {
                "Make a new encryption key, and rewrite everything under it in the background.",
                "Older keys are kept, for older backups."
            })
    static final class RotateKey extends KeyChange {
        @Override
        boolean wantsNewKey(boolean encrypted) throws FsException {
            if (!encrypted) {
                throw FsException.of(Code.EINVAL, "The cluster is not encrypted; 'varve admin encrypt' turns that on.");
            }
            return true;
        }
    }

    @Command(name = "audit", description = "Print the audit log of a meta server on this host, encrypted or not.")
    static final class Audit implements Callable<Integer> {
        @Mixin
        private ServerOptions server = new ServerOptions();

        @Override
        public Integer call() throws IOException {
            Config config = server.load(Role.META);
            AuditCipher.print(
                    config.dataFolders().get(0).toRealPath().resolve("audit"), Keyring.load(config), System.out);
            return 0;
        }
    }
}
