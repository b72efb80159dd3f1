package io.varve.cli.cluster;

import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The options of {@code cluster up}. A null leaves an existing cluster as it is, and gives a new one the default. */
record ClusterOptions(
        @Nullable Integer metaServers,
        @Nullable Integer chunkServers,
        @Nullable String blockSize,
        boolean encrypt) {
    private static final int MAX_CHUNK_SERVERS = 64;

    static ClusterOptions checked(
            @Nullable Integer metaServers, @Nullable Integer chunkServers, @Nullable String blockSize, boolean encrypt)
            throws FsException {
        if (metaServers != null && !List.of(1, 3, 5).contains(metaServers)) {
            throw FsException.of(Code.EINVAL, "--meta-servers must be 1, 3 or 5, not %d.", metaServers);
        }
        if (chunkServers != null && (chunkServers < 1 || chunkServers > MAX_CHUNK_SERVERS)) {
            throw FsException.of(
                    Code.EINVAL, "--chunk-servers must be from 1 to %d, not %d.", MAX_CHUNK_SERVERS, chunkServers);
        }
        if (blockSize != null) {
            try {
                Setting.BLOCK_SIZE.parse(blockSize);
            } catch (IllegalArgumentException e) {
                throw FsException.of(Code.EINVAL, "--block-size must be %s, not '%s'.", e.getMessage(), blockSize);
            }
        }
        return new ClusterOptions(metaServers, chunkServers, blockSize, encrypt);
    }
}
