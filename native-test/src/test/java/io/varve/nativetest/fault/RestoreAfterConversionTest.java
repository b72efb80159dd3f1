package io.varve.nativetest.fault;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Samples;
import io.varve.nativetest.harness.TestProcess;
import io.varve.protocol.wire.ChunkServerStatus;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class RestoreAfterConversionTest {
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

    private static void awaitUp(Site site, int servers) {
        site.await(
                servers + " chunk servers are up",
                status -> assertThat(status.getChunkServersList())
                        .filteredOn(ChunkServerStatus::getUp)
                        .hasSize(servers));
    }
}
