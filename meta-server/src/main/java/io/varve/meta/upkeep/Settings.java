package io.varve.meta.upkeep;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import java.time.Duration;

/** The part of the configuration that the leader acts on. */
public record Settings(int replication, long blockSize, Duration repairGrace) {
    public static Settings of(Config config) throws FsException {
        return new Settings(
                config.get(Setting.REPLICATION), config.get(Setting.BLOCK_SIZE), config.get(Setting.REPAIR_GRACE));
    }
}
