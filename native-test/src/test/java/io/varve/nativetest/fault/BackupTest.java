package io.varve.nativetest.fault;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Samples;
import io.varve.nativetest.harness.TestProcess;
import io.varve.protocol.wire.ChunkServerStatus;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class BackupTest {
    @Test
    void resumingReclaimingAtOnceDeletesNoPartThatAFileNeeds() throws IOException {
        try (Site site = Site.start(3, "cluster-wait = 10s", "block-size = 1M")) {
            Samples.writeRandom(site.cluster.scratch().resolve("large"), 20 << 20, 1);
            site.outside.within(Duration.ofMinutes(2)).ok("""
                    varve fs -mkdir /in; varve fs -put large /in
                    varve admin backup as-copies
                    varve policy set /in --erasure 2+1; varve policy wait /in""");
            Await.until("only the parts are left", () -> site.storedBytes() < 33_000_000);
            site.cluster.killAll();
            site.outside.ok("rm -r \"$DIR\"/meta-1; varve admin restore as-copies");

            Stream.of("meta-1", "chunk-1").map(site::process).forEach(TestProcess::start);
            awaitUp(site, 1);
            assertThat(site.outside.run("varve admin resume-reclaiming").stderr())
                    .contains("start or decommission it first");
            Stream.of("chunk-2", "chunk-3").map(site::process).forEach(TestProcess::start);
            awaitUp(site, 3);

            site.outside.ok("varve admin resume-reclaiming; varve fs -cat /in/large | cmp - large");
        }
    }

    @Test
    void aBackupFromBeforeAConversionFindsThePartsThoughAServerIsLostToo() throws IOException {
        try (Site site = Site.start(3, "cluster-wait = 10s")) {
            Samples.writeRandom(site.cluster.scratch().resolve("large"), 3 << 20, 1);
            site.outside.within(Duration.ofMinutes(2)).ok("""
                    mkdir in; mv large in; seq 100000 > in/text
                    varve fs -put in /in
                    varve admin backup as-copies
                    varve policy set /in --erasure 2+1; varve policy wait /in
                    varve admin backup as-parts
                    varve policy set /in --erasure 2+1 --compress zstd; varve policy wait /in""");
            Await.until("only the last parts are left", () -> site.storedBytes() < 5_300_000);
            site.cluster.killAll();

            for (String backup : List.of("as-parts", "as-copies")) {
                site.outside.ok("rm -r \"$DIR\"/meta-1; varve admin restore " + backup);
                List<TestProcess> left = Stream.of("meta-1", "chunk-1", "chunk-2")
                        .map(site::process)
                        .toList();
                left.forEach(TestProcess::start);
                awaitUp(site, 2);
                if (backup.equals("as-copies")) {
                    site.outside.ok("varve admin resume-reclaiming");
                }
                Await.until(
                        "the files read",
                        () -> site.outside
                                        .run("rm -rf out; varve fs -get /in out; diff -r in out")
                                        .exitCode()
                                == 0);
                left.forEach(TestProcess::kill);
            }
        }
    }

    @Test
    void theNewestBackupReadsFilesThatWereRepackedAfterIt() throws IOException {
        try (Site site = Site.start(3, "cluster-wait = 10s")) {
            Samples.writeRandom(site.cluster.scratch().resolve("all"), 3 << 20, 1);
            String waited = site.outside.within(Duration.ofMinutes(3)).ok("""
                    mkdir -p in/cold in/hot; split -b 16K all in/cold/; head -c 4M /dev/zero | split -b 16K - in/hot/
                    varve fs -put in /in
                    varve admin backup backup
                    varve policy set /in/cold --erasure 2+1; varve policy wait /in/cold""");
            assertThat(waited).contains("kept in the old place too");
            site.cluster.killAll();
            site.outside.ok("rm -r \"$DIR\"/meta-1; varve admin restore backup");
            Stream.of("meta-1", "chunk-1", "chunk-2", "chunk-3")
                    .map(site::process)
                    .forEach(TestProcess::start);
            awaitUp(site, 3);

            site.outside.within(Duration.ofMinutes(3)).ok("""
                    varve admin resume-reclaiming; varve fs -get /in out; diff -r in out
                    varve policy set /in/cold --erasure 2+1; varve policy wait /in/cold; varve admin backup backup""");

            Await.until("the old copies are freed", () -> site.storedBytes() < 19_000_000);
        }
    }

    @Test
    void aScheduleKeepsTheNewestBackupsAndSaysWhenItFails() throws IOException {
        try (Site site =
                Site.start(1, "replication = 1", "backup-folder = backups", "backup-every = 2s", "backup-keep = 2")) {
            site.await(
                    "the missing folder is noticed",
                    status -> assertThat(status.getProblemsList())
                            .anyMatch(problem -> problem.contains("cannot write its backups")));
            site.outside.ok(
                    "echo kept | varve fs -put - /file; mkdir \"$DIR\"/backups; touch \"$DIR\"/backups/0.backup");
            Set<String> seen = new TreeSet<>();
            Await.until("four have been written", () -> {
                seen.addAll(site.outside.run("ls \"$DIR\"/backups").lines());
                return seen.size() > 4;
            });
            assertThat(site.outside.ok("varve status")).contains("is healthy", "The last backup of the metadata is of");
            site.cluster.killAll();
            List<String> left = site.outside.run("ls \"$DIR\"/backups").lines();
            assertThat(left).hasSizeBetween(3, 4).contains("0.backup");

            site.outside.ok("rm -r \"$DIR\"/meta-1; varve admin restore \"$DIR\"/backups/" + left.get(left.size() - 1));
            Stream.of("meta-1", "chunk-1").map(site::process).forEach(TestProcess::start);

            assertThat(site.outside.ok("varve fs -cat /file")).isEqualTo("kept\n");
        }
    }

    @Test
    void partsAreNotDeletedWhileServersThatTheBackupDoesNotKnowHaveTheRest() throws IOException {
        try (Site site =
                Site.start(3, "cluster-wait = 10s", "replication = 1", "block-size = 256K", "repair-grace = 5s")) {
            // In so many chunks that the first server is sure to get a manifest.
            Samples.writeRandom(site.cluster.scratch().resolve("large"), 4 << 20, 1);
            for (String later : List.of("chunk-2", "chunk-3")) {
                site.outside.ok("varve admin decommission " + later);
                site.process(later).stop();
            }
            Await.until(
                    "they are forgotten",
                    () -> site.outside
                                    .run("grep -h 'has left the cluster' \"$DIR\"/log/meta-1.log")
                                    .lines()
                                    .size()
                            == 2);
            site.outside.ok("varve fs -mkdir /in; varve fs -put large /in; varve admin backup backup");
            Stream.of("chunk-2", "chunk-3").map(site::process).forEach(TestProcess::start);
            awaitUp(site, 3);
            site.outside.within(Duration.ofMinutes(2)).ok("varve policy set /in --erasure 2+1; varve policy wait /in");
            Await.until("only the parts are left", () -> site.storedBytes() < 7_000_000);
            site.cluster.killAll();
            site.outside.ok("rm -r \"$DIR\"/meta-1; varve admin restore backup");
            Stream.of("meta-1", "chunk-1").map(site::process).forEach(TestProcess::start);
            awaitUp(site, 1);

            assertThat(site.outside.run("varve admin resume-reclaiming").stderr())
                    .contains("too few of its parts");

            Stream.of("chunk-2", "chunk-3").map(site::process).forEach(TestProcess::start);
            awaitUp(site, 3);
            site.outside.ok("varve admin resume-reclaiming; varve fs -cat /in/large | cmp - large");
        }
    }

    private static void awaitUp(Site site, int servers) {
        site.await(
                servers + " chunk servers are up",
                status -> assertThat(status.getChunkServersList())
                        .filteredOn(ChunkServerStatus::getUp)
                        .hasSize(servers));
    }
}
