package io.varve.cli.admin;

import io.varve.cli.common.Arguments;
import io.varve.cli.common.ConfOption;
import io.varve.client.api.ClusterAdmin;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Identity;
import io.varve.protocol.wire.KeyStatus;
import io.varve.protocol.wire.RotationStatus;
import io.varve.protocol.wire.TrustRequest;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "rotate-keys",
        description = {
            "Replace the cluster's CA and signing secrets while it runs, or go on waiting for that.",
            "Every machine that 'varve admin identities' lists as valid gets a new certificate, so revoke a stolen one first.",
            "The rotation goes on if this command is interrupted. For the key of encryption at rest, see rotate-key."
        })
final class RotateKeysCommand implements Callable<Integer> {
    private static final Duration POLL = Duration.ofMillis(250);
    /** A machine that is running takes less than this for a stage. */
    private static final Duration TELL_AFTER = Duration.ofSeconds(10);

    @Option(
            names = "--limit",
            paramLabel = "TIME",
            description = "How long to wait for machines that do not answer (default: 5m).")
    private String limit = "5m";

    @Option(
            names = "--revoke-absent",
            description = "After that time, revoke those of them that run no server, and go on.")
    private boolean revokeAbsent;

    @Option(names = "--follow", description = "Only wait for a rotation that is under way, and start none.")
    private boolean follow;

    @Mixin
    private ConfOption conf = new ConfOption();

    @Override
    public Integer call() throws IOException {
        Duration longest = Arguments.duration("--limit", limit);
        try (ClusterAdmin admin = conf.admin()) {
            FeatureLevel.require(
                    FeatureLevel.of(admin.status().getFeatureLevel()), FeatureLevel.SECOND, "Replacing the keys");
            RotationStatus status = look(admin);
            if (status.getStage() == KeyStatus.Stage.SETTLED && follow) {
                System.out.println("No rotation is under way.");
                return 0;
            }
            if (!follow) {
                status = admin.trust(TrustRequest.newBuilder().setRotate(status.getGeneration()))
                        .getRotation();
            }
            while (status.getStage() != KeyStatus.Stage.SETTLED) {
                System.out.println(describe(status.getStage()));
                status = awaitStage(admin, status, longest);
            }
        }
        System.out.println(
                "The old CA and signing secrets open nothing now. Take a new backup, and hand out the new ca.pem where HTTPS clients use it.");
        return 0;
    }

    private RotationStatus awaitStage(ClusterAdmin admin, RotationStatus first, Duration longest) throws FsException {
        long startNanos = System.nanoTime();
        String told = "";
        RotationStatus status = first;
        for (; status.getStage() == first.getStage(); status = look(admin)) {
            Duration waited = Duration.ofNanos(System.nanoTime() - startNanos);
            String awaited = ErrorLine.printable(Stream.concat(
                            status.getIdentitiesList().stream().map(Identity::getName),
                            status.getProcessesList().stream())
                    .collect(Collectors.joining(", ")));
            if (waited.compareTo(longest) > 0 && !awaited.isEmpty()) {
                giveUpOn(admin, status, awaited);
                startNanos = System.nanoTime();
            } else if (waited.compareTo(TELL_AFTER) > 0 && !awaited.isEmpty() && !awaited.equals(told)) {
                told = awaited;
                System.out.printf("  Waiting for %s.%n", awaited);
            }
            Waits.pause(POLL);
        }
        return status;
    }

    private void giveUpOn(ClusterAdmin admin, RotationStatus status, String awaited) throws FsException {
        if (!revokeAbsent || status.getStage() != KeyStatus.Stage.CLIENTS || status.getIdentitiesCount() == 0) {
            throw FsException.of(
                    Code.EBUSY,
                    "The old keys still work, since the rotation waits for %s. Run 'varve status' on each such machine, as its"
                            + " key's owner, or revoke it; the rotation then goes on by itself, and --follow waits for it.",
                    awaited);
        }
        for (Identity absent : status.getIdentitiesList()) {
            admin.trust(TrustRequest.newBuilder().setRevoke(Revocations.spell(absent.getId())));
            System.out.printf("  Revoked %s, which needs a new token.%n", ErrorLine.printable(absent.getName()));
        }
    }

    private static RotationStatus look(ClusterAdmin admin) throws FsException {
        return admin.trust(TrustRequest.newBuilder().setGetRotation(Empty.getDefaultInstance()))
                .getRotation();
    }

    private static String describe(KeyStatus.Stage stage) {
        return stage.getNumber() + "/5 "
                + switch (stage) {
                    case RESTRICTING -> "Shutting out keys that are not on record, and cancelling unused tokens.";
                    case TRUSTING -> "Servers learn the new CA.";
                    case CLIENTS -> "Users' machines and hosts that only mount get new certificates.";
                    case SERVERS -> "Servers get new certificates.";
                    default -> "Servers drop the old CA.";
                };
    }
}
