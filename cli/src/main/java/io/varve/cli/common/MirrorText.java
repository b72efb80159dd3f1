package io.varve.cli.common;

import io.varve.protocol.config.Units;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.wire.MirrorProgress;
import io.varve.protocol.wire.MirrorStatus;
import io.varve.protocol.wire.StandingState;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Mirrors and their lag, for people. */
public final class MirrorText {
    private MirrorText() {}

    /** Starts with a blank line. */
    public static String table(List<MirrorStatus> mirrors) {
        return Tables.of(
                List.of("MIRROR", "WAY", "OTHER CLUSTER", "OTHER DIRECTORY", "EVERY", "LAG", "STATE"),
                mirrors.stream().map(MirrorText::row));
    }

    /** A line for each standing mirror that is late or failing. */
    public static String troubles(List<MirrorStatus> mirrors) {
        return mirrors.stream()
                .filter(mirror ->
                        mirror.getLate() || !mirror.getState().getFailure().isEmpty())
                .map(mirror -> ErrorLine.printable("The mirror of %s is %s behind. %s"
                                .formatted(mirror.getPath().toStringUtf8(), lag(mirror), reason(mirror.getState())))
                        + "\n")
                .collect(Collectors.joining());
    }

    public static String time(Instant time) {
        return time.truncatedTo(ChronoUnit.SECONDS).toString();
    }

    public static String bytes(MirrorProgress progress) {
        return Units.describe(progress.getBytes()) + " of about " + Units.describe(progress.getExpectedBytes());
    }

    private static List<String> row(MirrorStatus mirror) {
        StandingState state = mirror.getState();
        String doing = mirror.getIncoming()
                ? "read-only"
                : state.hasProgress()
                        ? "copied " + bytes(state.getProgress())
                        : !state.getFailure().isEmpty() ? "failing" : mirror.getLate() ? "late" : "ok";
        return Stream.of(
                        mirror.getPath().toStringUtf8(),
                        mirror.getIncoming() ? "from" : "to",
                        mirror.getPeerCluster(),
                        mirror.getPeerPath().toStringUtf8(),
                        mirror.getIncoming() ? "-" : Units.describe(Duration.ofMillis(mirror.getEveryMillis())),
                        state.getAsOfMillis() == 0 ? "no round yet" : lag(mirror),
                        doing)
                .map(ErrorLine::printable)
                .toList();
    }

    private static String reason(StandingState state) {
        if (!state.getFailure().isEmpty()) {
            return "Its last round failed: " + state.getFailure();
        }
        return state.hasProgress() ? "A round is under way." : "No compute daemon is running it.";
    }

    private static String lag(MirrorStatus mirror) {
        Duration lag = Duration.ofMillis(mirror.getLagMillis());
        return lag.toHours() >= 2
                ? lag.toHours() + "h"
                : lag.toMinutes() >= 2 ? lag.toMinutes() + "m" : lag.toSeconds() + "s";
    }
}
