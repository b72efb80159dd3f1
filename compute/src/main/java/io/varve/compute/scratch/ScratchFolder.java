package io.varve.compute.scratch;

import java.nio.file.Path;
import java.util.UUID;

/** The folder of an attempt's temporary files. */
public record ScratchFolder(Path path, boolean encrypted) {
    /** Each result has a key of its own, even for the same name. */
    public ScratchPath resolve(String name) {
        return new ScratchPath(path.resolve(name), encrypted ? EncryptedScratchFile.newKey() : null);
    }

    public ScratchPath resolveUnique(String prefix) {
        return resolve(prefix + "-" + UUID.randomUUID());
    }
}
