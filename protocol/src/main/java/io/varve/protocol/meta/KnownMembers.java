package io.varve.protocol.meta;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Leadership;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.slf4j.LoggerFactory;

/**
 * The meta servers' addresses: those in the configuration, and those learned since. The latter are saved beside the
 * credential, so that a machine still finds the cluster when all its configured members are down.
 */
final class KnownMembers {
    private final List<String> configured;
    private final Path note;
    private volatile List<String> learned;
    private List<String> noted;

    KnownMembers(Config config) throws FsException {
        configured = config.get(Setting.META_SERVERS);
        note = config.credential().resolveSibling("meta-servers");
        noted = read(note);
        learned = noted;
    }

    Set<String> addresses() {
        Set<String> all = new LinkedHashSet<>(configured);
        all.addAll(learned);
        return all;
    }

    synchronized void learn(Leadership leadership) {
        List<String> members = leadership.getMembersList();
        if (members.isEmpty()) {
            return;
        }
        learned = members;
        if (leadership.getLeading()
                && !members.equals(noted)
                && !(noted.isEmpty() && configured.containsAll(members))) {
            noted = members;
            CompletableFuture.runAsync(this::write);
        }
    }

    private void write() {
        try {
            DurableFiles.replaceReadable(note, String.join(", ", learned) + "\n");
        } catch (IOException e) {
            LoggerFactory.getLogger(KnownMembers.class).debug("Only the key's owner keeps {}: {}", note, e.toString());
        }
    }

    private static List<String> read(Path note) {
        try {
            return Setting.META_SERVERS.parse(Files.readString(note));
        } catch (IOException | IllegalArgumentException none) {
            return List.of();
        }
    }
}
