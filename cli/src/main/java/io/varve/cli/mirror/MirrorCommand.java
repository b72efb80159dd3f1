package io.varve.cli.mirror;

import com.google.errorprone.annotations.FormatMethod;
import io.varve.cli.common.Arguments;
import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Messages;
import io.varve.cli.common.MirrorText;
import io.varve.cli.common.Mounts;
import io.varve.client.api.ClusterAdmin;
import io.varve.client.api.VarveClient;
import io.varve.client.mirror.Copiers;
import io.varve.client.mirror.Mirror;
import io.varve.client.mirror.MirrorDirectory;
import io.varve.client.mirror.MirrorMeter;
import io.varve.client.mirror.Pairing;
import io.varve.client.mirror.Verification;
import io.varve.client.model.ClusterPath;
import io.varve.compute.mirror.DaemonCopiers;
import io.varve.compute.mirror.TargetConnection;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.ClusterAccess;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MirrorProgress;
import io.varve.protocol.wire.MirrorStatus;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.StandingMirror;
import io.varve.protocol.wire.StandingState;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "mirror",
        description = "Keep an exact, read-only copy of a directory in another cluster.",
        customSynopsis = {"varve mirror DIR --to CONF DIR [OPTIONS]", "       varve mirror COMMAND"},
        footer = {"", "For example:", "  varve mirror /data --to /etc/varve/other/varve.conf /data --every 5m"})
public final class MirrorCommand implements Callable<Integer> {
    private static final Duration POLL = Duration.ofMillis(250);

    @Parameters(index = "0", arity = "0..1", paramLabel = "DIR", description = "The source, which you must own.")
    private @Nullable String directory;

    @Mixin
    private TargetOption to = new TargetOption();

    @Option(names = "--every", paramLabel = "TIME", description = "Have the cluster repeat it, such as every 5m.")
    private @Nullable String every;

    @Mixin
    private BandwidthOption bandwidth = new BandwidthOption();

    @Option(names = "--local", description = "Copy in this process alone, and give no daemon the target's credential.")
    private boolean local;

    @Option(
            names = "--force",
            description =
                    "Take back a target that has been promoted, or has no snapshot in common with the source any more."
                            + " What it holds is kept in a snapshot.")
    private boolean force;

    @Mixin
    private ConfOption conf = new ConfOption();

    @Spec
    private @Nullable CommandSpec spec;

    @Override
    public Integer call() throws IOException {
        CommandLine line = Objects.requireNonNull(spec).commandLine();
        if (directory == null || !to.isGiven()) {
            throw new ParameterException(line, "Give a directory and --to CONF DIR, or a command");
        }
        if (local && every != null) {
            throw new ParameterException(line, "The daemons run a standing mirror, so --every cannot go with --local");
        }
        Duration period = every == null ? null : Arguments.duration("--every", every);
        if (period != null && period.toSeconds() == 0) {
            throw FsException.of(Code.EINVAL, "--every must be a second or more, not '%s'.", every);
        }
        MirrorMeter meter = new MirrorMeter(bandwidth.bytesPerSecond(), ErrorLine::print);
        Config here = conf.load();
        Config there = to.config();
        try (VarveClient sourceClient = VarveClient.connect(here);
                VarveClient targetClient = TargetOption.connect(there);
                Transport transport = new Transport(here)) {
            MirrorDirectory source = find(sourceClient, here, directory);
            ClusterAccess access = local ? null : accessTo(source, there, period != null);
            if (period != null && DaemonCopiers.daemons(source.fs()).isEmpty()) {
                throw FsException.of(
                        Code.EAGAIN,
                        "A compute daemon runs a standing mirror, and 'varve status' shows none that is up.");
            }
            MirrorDirectory target = makeTarget(source, targetClient, there);
            Pairing.establish(source, target, force)
                    .ifPresent(kept ->
                            say("What only %s held is kept in its snapshot %s.", target.path(), kept.toStringUtf8()));
            if (period != null) {
                stand(source, target, Objects.requireNonNull(access), period);
            } else {
                once(
                        source,
                        target,
                        access == null ? Copiers.NONE : new DaemonCopiers(transport, source, target, access),
                        meter);
            }
        }
        return 0;
    }

    @Command(description = "Make a target writable, as its last whole round has it. Run it in the target's cluster.")
    int promote(@Parameters(paramLabel = "DIR") String given, @Mixin ConfOption own) throws IOException {
        Config config = own.or(conf).load();
        try (VarveClient client = VarveClient.connect(config)) {
            MirrorDirectory target = find(client, config, given);
            Mirror.promote(target)
                    .ifPresent(kept -> say(
                            "What an unfinished round had brought is kept in the snapshot %s.", kept.toStringUtf8()));
            long asOf = target.mirrors().getTarget().getOrigin().getTakenMillis();
            if (asOf == 0) {
                say("%s is writable. It has had no whole round.", target.path());
            } else {
                say(
                        "%s is writable. Its last round has the source as of %s.",
                        target.path(), MirrorText.time(Instant.ofEpochMilli(asOf)));
            }
        }
        return 0;
    }

    @Command(description = "Read all of the source and the target, and print what differs.")
    int verify(
            @Parameters(paramLabel = "DIR") String given,
            @Mixin TargetOption other,
            @Mixin BandwidthOption rate,
            @Mixin ConfOption own)
            throws IOException {
        MirrorMeter meter = new MirrorMeter(rate.bytesPerSecond());
        Config here = own.or(conf).load();
        Config there = other.config();
        AtomicLong differences = new AtomicLong();
        Optional<Instant> round;
        try (VarveClient sourceClient = VarveClient.connect(here);
                VarveClient targetClient = TargetOption.connect(there);
                ProgressLine progress = new ProgressLine(meter::progress, "name")) {
            round = Verification.run(
                    find(sourceClient, here, given), other.find(targetClient, there), meter, (path, what) -> {
                        differences.incrementAndGet();
                        progress.clear();
                        System.out.println(Quoting.of(path.toBytes()) + ": " + what);
                    });
        }
        String compared = "Compared %s and %s%s"
                .formatted(
                        Messages.count(meter.progress().getChanges(), "name"),
                        Units.describe(meter.progress().getBytes()),
                        round.map(time -> " in the round of " + MirrorText.time(time))
                                .orElse(""));
        if (differences.get() > 0) {
            throw FsException.of(Code.EIO, "%s: %s.", compared, Messages.count(differences.get(), "difference"));
        }
        say("%s: the target is exact.", compared);
        return 0;
    }

    @Command(description = "Show the standing mirrors from this cluster and the targets in it, with their lag.")
    int list(@Mixin ConfOption own) throws IOException {
        try (ClusterAdmin admin = own.or(conf).admin()) {
            List<MirrorStatus> mirrors = admin.status().getMirrorsList();
            System.out.print((MirrorText.table(mirrors) + MirrorText.troubles(mirrors)).stripLeading());
        }
        return 0;
    }

    @Command(description = "End DIR's standing mirrors, or only the one with that target. The target stays as it is.")
    int stop(@Parameters(paramLabel = "DIR") String given, @Mixin TargetOption other, @Mixin ConfOption own)
            throws IOException {
        Config config = own.or(conf).load();
        try (VarveClient client = VarveClient.connect(config)) {
            MirrorDirectory source = find(client, config, given);
            int stopped = 0;
            for (StandingMirror mirror : source.mirrors().getStandingList()) {
                if (!other.isGiven() || other.names(mirror)) {
                    source.step(MirrorStep.newBuilder().setStop(mirror));
                    stopped++;
                }
            }
            if (stopped == 0) {
                throw FsException.of(
                        Code.ENOENT,
                        "%s has no such standing mirror of yours; see 'varve mirror list'.",
                        source.path());
            }
            say("Stopped %s of %s.", Messages.count(stopped, "standing mirror"), source.path());
        }
        return 0;
    }

    private static MirrorDirectory find(VarveClient client, Config config, String given) throws IOException {
        return MirrorDirectory.find(
                client,
                LocalUsers.self(),
                TargetOption.clusterId(config),
                Mounts.read().clusterPath(config, given));
    }

    private MirrorDirectory makeTarget(MirrorDirectory source, VarveClient client, Config config) throws IOException {
        ClusterPath path = to.path(config);
        if (source.cluster().equals(TargetOption.clusterId(config))) {
            Pairing.requireOutside(source, path);
        }
        client.files().createDirectories(path);
        return to.find(client, config);
    }

    /** Null if this user reaches the target with no credential of their own, and can do without. */
    private static @Nullable ClusterAccess accessTo(MirrorDirectory source, Config target, boolean needed)
            throws IOException {
        if (source.cluster().equals(TargetOption.clusterId(target))) {
            return ClusterAccess.getDefaultInstance();
        }
        if (Files.isReadable(target.credential())) {
            return TargetConnection.accessTo(target);
        }
        if (needed) {
            throw FsException.of(
                    Code.EACCES,
                    "A standing mirror needs a credential for the target's cluster, and you cannot read %s; get one with 'varve join'.",
                    target.credential());
        }
        return null;
    }

    private static void once(MirrorDirectory source, MirrorDirectory target, Copiers copiers, MirrorMeter meter)
            throws IOException {
        long start = System.nanoTime();
        Mirror.Outcome outcome;
        try (ProgressLine unused = new ProgressLine(meter::progress, "file")) {
            outcome = new Mirror(source, target, copiers, meter).run();
        }
        say(
                "%s shows %s as of %s: %s, in %.1f s.",
                target.path(),
                source.path(),
                MirrorText.time(outcome.asOf()),
                outcome.changed() ? Units.describe(meter.progress().getBytes()) + " copied" : "nothing had changed",
                (System.nanoTime() - start) / 1e9);
    }

    /** Follows the first round, which shows that the daemons can reach the target too. */
    private void stand(MirrorDirectory source, MirrorDirectory target, ClusterAccess access, Duration period)
            throws IOException {
        source.step(MirrorStep.newBuilder()
                .setStand(StandingMirror.newBuilder()
                        .setPath(source.path().toBytes())
                        .setTargetCluster(target.cluster())
                        .setTargetPath(target.path().toBytes())
                        .setEveryMillis(period.toMillis())
                        .setBandwidth(bandwidth.bytesPerSecond())
                        .setAccess(access)));
        say(
                "The cluster now mirrors %s every %s. Waiting for the first round; Ctrl-C leaves it running.",
                source.path(), Units.describe(period));
        AtomicReference<MirrorProgress> progress = new AtomicReference<>(MirrorProgress.getDefaultInstance());
        StandingState state = StandingState.getDefaultInstance();
        try (ProgressLine unused = new ProgressLine(progress::get, "file")) {
            while (state.getAsOfMillis() == 0 && state.getFailure().isEmpty()) {
                Waits.pause(POLL);
                state = source.mirrors().getStandingList().stream()
                        .filter(each -> each.getTargetCluster().equals(target.cluster())
                                && each.getTargetPath().equals(target.path().toBytes()))
                        .findAny()
                        .orElseThrow(() -> FsException.of(Code.ENOENT, "The standing mirror has been stopped."))
                        .getState();
                progress.set(state.getProgress());
            }
        }
        if (state.getAsOfMillis() == 0) {
            throw FsException.of(
                    Code.EIO,
                    "The first round failed, and is tried again until 'varve mirror stop': %s",
                    state.getFailure());
        }
        say(
                "%s shows %s as of %s.",
                target.path(), source.path(), MirrorText.time(Instant.ofEpochMilli(state.getAsOfMillis())));
    }

    @FormatMethod
    private static void say(String format, Object... arguments) {
        System.out.println(ErrorLine.printable(String.format(Locale.ROOT, format, arguments)));
    }
}
