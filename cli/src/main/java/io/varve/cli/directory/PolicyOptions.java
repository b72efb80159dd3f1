package io.varve.cli.directory;

import com.google.common.base.Ascii;
import io.varve.cli.common.Arguments;
import io.varve.protocol.chunk.Tiers;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.Tier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of {@code varve policy set}, for use as a picocli mixin. */
final class PolicyOptions {
    private static final Pattern LAYOUT = Pattern.compile("([0-9]{1,9}) *\\+ *([0-9]{1,9})");

    @Option(names = "--copies", paramLabel = "N", description = "From 1 to 9. With --erasure, until the data is coded.")
    private @Nullable Integer copies;

    @Option(names = "--erasure", paramLabel = "K+M", description = "K parts of data and M of parity, from 2+1 to 12+4.")
    private @Nullable String erasure;

    @Option(names = "--compress", paramLabel = "zstd", description = "Compress what shrinks.")
    private @Nullable String compress;

    @Option(names = "--tier", paramLabel = "ssd|disk|archive", description = "The disks to use (default: disk).")
    private @Nullable String tier;

    @Option(
            names = "--after",
            paramLabel = "TIME",
            description =
                    "The age, such as 1d, at which data is coded, compressed, and moved from ssd to disk or from disk to archive.")
    private @Nullable String after;

    Policy policy() throws FsException {
        if (copies == null && erasure == null && compress == null && tier == null) {
            throw FsException.of(Code.EINVAL, "Give at least one of --copies, --erasure, --compress and --tier.");
        }
        Policy.Builder policy = Policy.newBuilder();
        if (copies != null) {
            if (copies < 1 || copies > Limits.REPLICATION) {
                throw FsException.of(Code.EINVAL, "--copies must be from 1 to %d, not %d.", Limits.REPLICATION, copies);
            }
            policy.setCopies(copies);
        }
        if (erasure != null) {
            Matcher layout = LAYOUT.matcher(erasure.strip());
            if (!layout.matches()) {
                throw FsException.of(Code.EINVAL, "--erasure must be K+M, such as 4+2, not '%s'.", erasure);
            }
            policy.setDataParts(Integer.parseInt(layout.group(1))).setParityParts(Integer.parseInt(layout.group(2)));
            Policies.requireLayout(policy.getDataParts(), policy.getParityParts());
        }
        if (compress != null) {
            if (!Ascii.equalsIgnoreCase(compress, "zstd")) {
                throw FsException.of(Code.EINVAL, "--compress must be zstd, not '%s'.", compress);
            }
            policy.setCompression(Policy.Compression.ZSTD);
        }
        if (tier != null) {
            policy.setTier(Tiers.labelled(tier)
                    .orElseThrow(
                            () -> FsException.of(Code.EINVAL, "--tier must be ssd, disk or archive, not '%s'.", tier)));
        }
        if (after != null) {
            if (!Policies.converts(policy.build()) && policy.getTier() == Tier.DISK) {
                throw FsException.of(
                        Code.EINVAL,
                        "--after needs something to delay: --erasure, --compress, or a --tier of ssd or archive.");
            }
            policy.setAfterSeconds(
                    Arguments.duration("--after", after).plusMillis(999).toSeconds());
        }
        return policy.build();
    }
}
