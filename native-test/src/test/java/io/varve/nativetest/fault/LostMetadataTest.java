package io.varve.nativetest.fault;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.client.api.ClusterAdmin;
import io.varve.nativetest.harness.Await;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Meta servers with lost or outdated metadata must not delete healthy chunks. Each test starts with the meta server
 * stopped and its folder empty.
 */
class LostMetadataTest {
    private static final String HELD =
            "The metadata is older than the data on the chunk servers, so nothing is being deleted";

    private static Site site;
    private static List<Path> copies;

    @BeforeAll
    static void writeBeforeAndAfterABackup() throws IOException {
        site = Site.start(1, "replication = 1", "block-size = 1M");
        site.write("early", 2);
        site.outside.ok("""
                varve admin backup backup
                kill -STOP "$(< "$DIR/run/meta-1.pid")"; cp -a "$DIR/meta-1" older; kill -CONT "$(< "$DIR/run/meta-1.pid")"
                """);
        site.write("late", 2);
        Await.until(
                "all is sealed", () -> Rot.sealedCopies(site.data("chunk-1")).size() == 4);
        copies = Rot.sealedCopies(site.data("chunk-1"));
        site.cluster.down();
        site.outside.ok("cp -a \"$DIR/meta-1\" newest; cp -a \"$DIR/chunk-1\" chunks");
    }

    @AfterAll
    static void stop() {
        site.close();
    }

    @BeforeEach
    void loseTheMetadata() {
        site.cluster.killAll();
        site.outside.ok("rm -rf \"$DIR\"/{meta-1,chunk-1}; cp -a chunks \"$DIR/chunk-1\"");
    }

    @Test
    @Tag("long")
    void aRestoredBackupDeletesNothingUntilAnAdminAcceptsIt() {
        site.outside.ok("varve admin restore backup");
        site.up();

        site.awaitProblem(HELD);
        assertThat(site.shell.ok("ls")).isEqualTo("early\n");
        site.assertIntact("early");
        site.outside.ok("varve fsck --verify");
        assertThat(copies).allMatch(Files::exists);

        site.outside.ok("varve admin resume-reclaiming");
        Await.until(
                "the later file's chunks are gone",
                () -> Rot.sealedCopies(site.data("chunk-1")).size() == 2);
        site.assertIntact("early");
        site.awaitHealthy();
    }

    @Test
    @Tag("long")
    void aFolderThatWasRolledBackDeletesNothingAndTheNewerOneStillWorks() {
        site.outside.ok("cp -a older \"$DIR/meta-1\"");
        site.up();
        site.awaitProblem(HELD);
        site.assertIntact("early");
        site.cluster.down();
        assertThat(copies).allMatch(Files::exists);

        site.outside.ok("rm -r \"$DIR/meta-1\"; cp -a newest \"$DIR/meta-1\"");
        site.up();

        site.assertIntact("early");
        site.assertIntact("late");
    }

    @Test
    void anEmptyMetaServerWaitsAndOneThatIsFoundedAnewDeletesNothing() {
        site.process("chunk-1").start();
        site.process("meta-1").start();
        assertThatThrownBy(() -> {
                    try (ClusterAdmin admin = new ClusterAdmin(site.cluster.config(), Duration.ofSeconds(1))) {
                        admin.status();
                    }
                })
                .hasMessageContaining("No meta server is leading");
        site.process("meta-1").kill();

        site.found();
        site.process("meta-1").start();

        site.awaitProblem(HELD);
        site.process("chunk-1").stop();
        assertThat(copies).allMatch(Files::exists);
    }

    @Test
    void aMetaServerOfAnotherClusterAtTheSameAddressIsRefused() throws IOException {
        try (Site foreign = new Site()) {
            Path conf = foreign.cluster.conf();
            Files.writeString(
                    conf,
                    Files.readString(conf).replace(foreign.cluster.address("meta-1"), site.cluster.address("meta-1")));
            foreign.found();
            foreign.process("meta-1").start();

            site.process("chunk-1").start();

            Await.until(
                    "the chunk server says why",
                    () -> site.process("chunk-1").log().contains("certificate is not valid in this cluster"));
            assertThat(foreign.cluster.status().getChunkServersList()).isEmpty();
            assertThat(copies).allMatch(Files::exists);
        }
    }

    @Test
    void aBackupOfAnIdleClusterLeavesOneCheckpoint() {
        assertThat(site.outside.run("ls newest/raft/*/sm").ok().lines()).hasSize(1);
    }

    @ParameterizedTest
    @CsvSource({"current/log_inprogress_*, The log", "sm/checkpoint-*, The checkpoint"})
    void aDamagedFileIsNamedAndNeverSkipped(String files, String what) throws IOException {
        Path file = Path.of(site.outside
                .ok("cp -a newest \"$DIR/meta-1\"; ls \"$DIR\"/meta-1/raft/*/" + files)
                .strip());
        Rot.flipByte(file, 100);

        assertThat(site.outside.run("varve meta-server").stderr())
                .contains("varve: " + what + " " + file + " is damaged");
    }
}
