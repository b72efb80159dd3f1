package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Each archive is the data folder of a cluster that a release wrote; see record.sh beside them. Their keys are for
 * tests only.
 */
class ReleasedFormatsTest {
    @Test
    void whatTheLastReleaseStoredOpensWholeAndCanBeChanged() {
        openAndChange("release-0.1.0");
    }

    /** Upgrades may not skip a release, but a folder can still hold files that an earlier one wrote. */
    @ParameterizedTest
    @Tag("long")
    @ValueSource(strings = {"format-1", "format-2"})
    void whatEarlierReleasesStoredOpensWholeAndCanBeChanged(String release) {
        openAndChange(release);
    }

    private static void openAndChange(String release) {
        try (LocalCluster cluster = LocalCluster.prepare()) {
            Shell shell = cluster.shell()
                    .with("RELEASED", Project.root().resolve("native-test/src/test/resources/released"))
                    .with("RELEASE", release);
            shell.ok("tar -C \"$DIR\" -xzf \"$RELEASED/$RELEASE.tar.gz\"");
            cluster.addSetting("trash-keep = 3650d");
            cluster.addSetting("local-sockets = false");

            // In a network of its own, where the ports that it was recorded with are free.
            String differences = shell.ok("""
                    unshare --net bash -e -o pipefail -c '
                      ip link set lo up
                      varve cluster up "$DIR" --no-web >&2
                      cd "$MNT"
                      bash "$RELEASED/describe.sh" | diff -a "$DIR/description" - || true
                      varve fsck --verify >&2
                      varve status | grep "An upgrade is not finished" >&2
                      varve admin upgrade finish >&2
                      bash "$RELEASED/describe.sh" | diff -a "$DIR/description" - || true
                      echo more >> in-log/large
                      rm -r in-checkpoint/many
                      tail -c 5 in-log/second-name'
                    """);

            assertThat(differences).isEqualTo("more\n");
        }
    }
}
