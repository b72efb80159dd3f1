package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.fault.LoopDisk;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Judges by what lies in the chunk servers' folders, not by what the cluster reports. */
@Tag("long")
class PoliciesTest {
    @Test
    void aHundredColdFilesFreeTheirCopiesThoughASmallFileSharesTheirChunk() {
        try (LocalCluster cluster = LocalCluster.start("")) {
            Shell shell = cluster.shell();
            shell.ok("""
                    mkdir -p tree/cold
                    for n in $(seq 100); do head -c 40000 /dev/urandom > tree/cold/$n; done
                    echo hot > tree/hot
                    varve fs -put tree /tree""");
            assertThat(shell.ok("ls \"$DIR\"/chunk-1/chunks").lines()).hasSize(1);
            shell.ok(
                    "varve fs -setrep 1 /tree/cold; varve policy wait /tree; diff -r tree \"$MNT\"/tree; varve fsck --verify");
            awaitStored(shell, "chunk-*", 4_000_000, 4_100_000);
            assertThat(shell.ok("varve fs -du -s /tree")).startsWith("4000004  4000012");
        }
    }

    @Test
    void filesUnderAPolicyStayOrdinaryAndTheirTotalsTrue() {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 6 --block-size 4M")) {
            Shell shell = cluster.shell().within(Duration.ofMinutes(3));
            shell.ok("""
                    mkdir -p tree/small "$MNT"/cold
                    head -c 10000000 /dev/urandom > tree/large
                    head -c 2000000 /dev/urandom | split -b 2000 -d -a 3 - tree/small/
                    varve fs -put tree /tree
                    varve policy set /cold --erasure 4+2
                    mv "$MNT"/tree "$MNT"/cold
                    varve policy wait /cold""");
            awaitStored(shell, "chunk-*", 18_000_000, 18_400_000);
            assertThat(Long.parseLong(
                            shell.ok("varve fs -du -s /cold | awk '{print $2}'").strip()))
                    .isBetween(18_000_000L, 18_200_000L);
            Await.until(
                    "df counts the data once",
                    () -> shell.ok("df -B1MB --output=used \"$MNT\" | tail -1")
                            .strip()
                            .matches("12|13"));
            assertThat(cluster.status().getLogicalBytes()).isEqualTo(12_000_000);
            shell.ok("""
                    for top in tree "$MNT"/cold/tree; do
                      rm "$top"/small/*[02468]
                      seq 1000 | dd of="$top"/large bs=4096 seek=100 conv=notrunc status=none
                      seq 1000 >> "$top"/small/001
                    done
                    varve policy wait /cold
                    diff -r tree "$MNT"/cold/tree""");
            awaitStored(shell, "chunk-*", 16_500_000, 17_000_000);
            shell.ok(
                    "varve policy clear /cold; varve policy wait /cold; diff -r tree \"$MNT\"/cold/tree; varve fsck --verify");
            awaitStored(shell, "chunk-*", 33_000_000, 34_000_000);
        }
    }

    @Test
    void dataGoesToItsTierMovesWithAgeAndSpillsWhenThatIsFull() {
        try (LocalCluster cluster = LocalCluster.start("--block-size 4M")) {
            Shell shell = cluster.shell().within(Duration.ofMinutes(3));
            cluster.down();
            IntStream.rangeClosed(1, 3).forEach(n -> LoopDisk.create(cluster, "ssd-" + n, "80M"));
            shell.ok(
                    "sed -i 's/^data = chunk-\\(.*\\)/data = chunk-\\1, [SSD]ssd-\\1, [archive]archive-\\1/' \"$VARVE_CONF\"");
            cluster.up();
            shell.ok("""
                    head -c 8000000 /dev/urandom > data
                    mkdir "$MNT"/{fast,old}
                    varve policy set /fast --tier ssd
                    varve policy set /old --tier archive --after 15s
                    cp data "$MNT"/fast
                    varve fs -put data /old""");
            assertThat(List.of(stored(shell, "ssd-*"), stored(shell, "chunk-*")))
                    .allMatch(bytes -> bytes >= 24_000_000 && bytes < 26_000_000);
            assertThat(stored(shell, "archive-*")).isZero();
            awaitStored(shell, "archive-*", 24_000_000, 24_200_000);
            awaitStored(shell, "chunk-*", 0, 0);

            shell.ok("head -c 100000000 /dev/urandom > more; varve fs -put more /fast");
            assertThat(shell.run("varve policy wait /fast").sentence()).contains("spilled to another tier");
            assertThat(shell.ok("varve status")).contains("The tier ssd is full");
            shell.ok(
                    "cmp more \"$MNT\"/fast/more; tail -c 8000000 more > end; cp \"$MNT\"/fast/more \"$MNT\"/fast/clone; rm \"$MNT\"/fast/more");
            shell.ok("fallocate -p -l 92000000 \"$MNT\"/fast/clone");
            awaitStored(shell, "chunk-*", 0, 0);
            shell.ok(
                    "varve policy wait /; cmp data \"$MNT\"/old/data; tail -c 8000000 \"$MNT\"/fast/clone | cmp end; varve fsck --verify");
            assertThat(shell.ok("varve status")).doesNotContain("is full");
        }
    }

    /** The recorded cluster has one chunk server, and is given five more. Then it loses the first, and another. */
    @Test
    void aClusterThatTheLastReleaseWroteIsConvertedInPlaceAndComparesEqual() {
        try (LocalCluster cluster = LocalCluster.prepare()) {
            Shell shell = cluster.shell()
                    .within(Duration.ofMinutes(6))
                    .with("RELEASED", Project.root().resolve("native-test/src/test/resources/released"));
            shell.ok("mkdir cold-cache; tar -C \"$DIR\" -xzf \"$RELEASED/release-0.1.0.tar.gz\"");
            cluster.addSetting("trash-keep = 3650d");
            cluster.addSetting("local-sockets = false");
            // In a network of its own, where the ports that it was recorded with are free.
            String differences = shell.ok("""
                    unshare --net bash -e -o pipefail -c '
                      ip link set lo up
                      varve cluster up "$DIR" --no-web --chunk-servers 6 >&2
                      cd "$MNT"
                      varve policy set / --erasure 4+2 2>&1 | grep -o "needs feature level 2" || true
                      varve admin upgrade finish >&2
                      varve policy set / --erasure 4+2 --compress zstd
                      varve policy wait / >&2
                      varve fsck --verify >&2
                      bash "$RELEASED/describe.sh" | diff -a "$DIR/description" - || true
                      kill -9 $(cat "$DIR"/run/chunk-[12].pid)
                      rm -r "$DIR"/chunk-[12]
                      varve mount "$SCRATCH"/cold-cache >&2
                      cd "$SCRATCH"/cold-cache
                      LC_ALL=C grep -aE "^[0-9a-f]{64}  " "$DIR/description" | sha256sum --check --quiet'
                    """);
            assertThat(differences).isEqualTo("needs feature level 2\n");
        }
    }

    private static void awaitStored(Shell shell, String folders, long least, long most) {
        Await.until(folders + " hold from " + least + " to " + most + " bytes", Duration.ofSeconds(90), () -> {
            assertThat(stored(shell, folders)).isBetween(least, most);
            return true;
        });
    }

    private static long stored(Shell shell, String folders) {
        return shell.ok("find \"$DIR\"/" + folders + "/chunks -ignore_readdir_race -type f -printf '%s\\n'")
                .lines()
                .mapToLong(Long::parseLong)
                .sum();
    }
}
