package io.varve.cli.common;

import io.varve.meta.encryption.Keyring;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.wire.EncryptionStatus;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** What commands say about encryption. */
public final class EncryptionText {
    private EncryptionText() {}

    public static String progress(EncryptionStatus status) {
        String key = "key %d (%s)".formatted(status.getKeyNumber(), Keys.spell(status.getKey()));
        return status.getUnfinishedCount() == 0
                ? "Everything is encrypted with " + key + "."
                : "New data is encrypted with %s; %d of %d copies are still to be rewritten. Not finished: %s."
                        .formatted(
                                key,
                                status.getCopiesLeft(),
                                status.getCopies(),
                                ErrorLine.printable(String.join(", ", status.getUnfinishedList())));
    }

    /** For whoever has just made a key. */
    public static void printAdvice(Config config) throws IOException {
        System.out.printf(
                "Each meta server's host keeps the keys in %s. Copy that folder to a safe place now: without it, nothing can be read.%n",
                Keyring.folderOf(config));
        sharedDisk(config)
                .ifPresent(
                        sentence -> System.out.println(sentence + " Move the keys to another disk, and link to them."));
    }

    /** A sentence, if this host has keys and a data folder on one file system. */
    public static Optional<String> sharedDisk(Config config) throws IOException {
        Path keys = Keyring.folderOf(config);
        for (String name : config.sectionNames()) {
            Config section = config.section(name);
            for (Path data : section.written(Setting.DATA) == null ? List.<Path>of() : section.dataFolders()) {
                if (Files.exists(keys)
                        && Files.exists(data)
                        && Files.getFileStore(keys).equals(Files.getFileStore(data))) {
                    return Optional.of(
                            "The encryption keys are on the same disk as %s, so whoever takes that disk can read it."
                                    .formatted(data));
                }
            }
        }
        return Optional.empty();
    }
}
