package io.varve.cli.mirror;

import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The {@code --bandwidth} option, for use as a picocli mixin. */
final class BandwidthOption {
    private static final long LEAST = 64 << 10;

    @Option(names = "--bandwidth", paramLabel = "SIZE", description = "At most so many bytes a second, such as 50M.")
    private @Nullable String given;

    /** Zero for no limit. */
    long bytesPerSecond() throws FsException {
        try {
            long rate = given == null ? 0 : Units.bytes(given.replaceFirst("/s$", ""));
            if (given != null && rate < LEAST) {
                throw new IllegalArgumentException("64K or more");
            }
            return rate;
        } catch (IllegalArgumentException e) {
            throw FsException.of(Code.EINVAL, "--bandwidth must be %s, not '%s'.", e.getMessage(), given);
        }
    }
}
