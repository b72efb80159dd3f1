package io.varve.daemon.backup;

import io.varve.client.api.ClusterAdmin;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes a backup of the metadata in every period, and deletes the oldest. Each meta server that has a folder writes its
 * own, whether it leads or not, so that losing some of them leaves the others'.
 */
public final class BackupSchedule implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(BackupSchedule.class);
    private static final DateTimeFormatter STAMP =
            DateTimeFormatter.ofPattern("uuuuMMdd'T'HHmmss'Z'").withZone(ZoneOffset.UTC);
    private static final String STAMP_PATTERN = "[0-9]{8}T[0-9]{6}Z";
    private static final String SUFFIX = ".backup";
    private static final int TRIES_IN_A_PERIOD = 12;
    private static final Duration LONGEST_PAUSE = Duration.ofMinutes(5);

    private final Config config;
    private final Path folder;
    private final long periodSeconds;
    private final int keep;

    /** Clusters and servers may share a folder, and each deletes only its own files. */
    private final String prefix;

    private final ScheduledExecutorService timer = Threads.timer("varve-backup");

    /** Starts the timer, if the configuration names a folder. */
    public BackupSchedule(Config config) throws FsException {
        this.config = config;
        folder = config.resolve(config.get(Setting.BACKUP_FOLDER));
        Duration period = config.get(Setting.BACKUP_EVERY);
        periodSeconds = period.toSeconds();
        keep = config.get(Setting.BACKUP_KEEP);
        prefix = "%.8s-%s-%s-"
                .formatted(config.get(Setting.CLUSTER_ID), config.host(), config.name())
                .replace('/', '_');
        if (!config.get(Setting.BACKUP_FOLDER).isEmpty()) {
            long pauseMillis = Math.min(period.toMillis() / TRIES_IN_A_PERIOD, LONGEST_PAUSE.toMillis());
            timer.scheduleWithFixedDelay(this::round, 0, pauseMillis, TimeUnit.MILLISECONDS);
        }
    }

    private void round() {
        long now = Instant.now().getEpochSecond();
        String periodStart = nameAt(now - now % periodSeconds);
        String name = nameAt(now);
        try {
            // A file from the future, after the clock was set back, must not stand for this period's.
            if (!Files.isReadable(folder)
                    || !Files.isDirectory(folder)
                    || backups().stream()
                            .noneMatch(each -> each.compareTo(periodStart) >= 0 && each.compareTo(name) <= 0)) {
                takeOrReport(name);
            }
        } catch (IOException | RuntimeException e) {
            LOG.warn(
                    "No backup was written to {}: {}",
                    folder,
                    FsException.from(e).getMessage());
        }
    }

    private void takeOrReport(String name) throws IOException {
        try (ClusterAdmin admin = new ClusterAdmin(config, config.get(Setting.CLUSTER_WAIT))) {
            ClusterStatus status = admin.status();
            // Metadata that has been set back must not push out the good backups. The first chunk server shows if it
            // has.
            if (status.getDeletingOnHold()
                    || status.getChunkServersList().stream().noneMatch(ChunkServerStatus::getUp)) {
                return;
            }
            try {
                take(admin, name);
            } catch (IOException e) {
                if (status.getFeatureLevel() >= FeatureLevel.SECOND) {
                    admin.reportBackupFailure("%s on %s cannot write its backups to %s: %s"
                            .formatted(
                                    config.name(),
                                    config.host(),
                                    folder,
                                    FsException.from(e).getMessage()));
                }
                throw e;
            }
        }
    }

    private void take(ClusterAdmin admin, String name) throws IOException {
        if (!Files.isDirectory(folder) || !Files.isWritable(folder)) {
            throw FsException.of(Code.EACCES, "That is no folder that it may write to.");
        }
        for (String draft : list(Pattern.quote("." + prefix) + STAMP_PATTERN + ".*[.]tmp")) {
            Files.delete(folder.resolve(draft));
        }
        admin.backup(folder.resolve(name));
        List<String> older =
                backups().stream().filter(each -> each.compareTo(name) < 0).toList();
        for (String old : older.subList(0, Math.max(0, older.size() + 1 - keep))) {
            Files.delete(folder.resolve(old));
        }
    }

    private List<String> backups() throws IOException {
        return list(Pattern.quote(prefix) + STAMP_PATTERN + Pattern.quote(SUFFIX));
    }

    private String nameAt(long seconds) {
        return prefix + STAMP.format(Instant.ofEpochSecond(seconds)) + SUFFIX;
    }

    /** Oldest first. */
    private List<String> list(String pattern) throws IOException {
        try (Stream<Path> files = Files.list(folder)) {
            return files.map(file -> file.getFileName().toString())
                    .filter(Pattern.compile(pattern).asMatchPredicate())
                    .sorted()
                    .toList();
        }
    }

    @Override
    public void close() {
        timer.shutdownNow();
    }
}
