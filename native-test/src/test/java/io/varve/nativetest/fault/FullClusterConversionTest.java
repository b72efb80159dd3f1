package io.varve.nativetest.fault;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class FullClusterConversionTest {
    @Test
    void aClusterThatTakesNoMoreWritesIsCodedAndHasRoomAgain() throws IOException {
        try (Site site = new Site("block-size = 4M")) {
            site.addChunkServers(6);
            List<LoopDisk> disks = IntStream.rangeClosed(1, 6)
                    .mapToObj(number -> LoopDisk.create(site.cluster, "chunk-" + number, "128M"))
                    .toList();
            site.found();
            site.up();
            site.write("old", 100);
            // Again and again, since a move that the balancer has begun frees some room when it ends.
            site.await("no write is taken", status -> {
                disks.forEach(disk -> fillAllButTheReserve(site, disk));
                assertThat(status.getChunkServersList()).allMatch(server -> server.getFreeBytes() == 0);
                assertThat(Site.copiesIn(status)).isEqualTo(3 * status.getChunks());
            });

            site.outside.within(Duration.ofMinutes(3)).ok("varve policy set / --erasure 4+2; varve policy wait /");

            Await.until("the copies have gone", () -> site.storedBytes() < 1.6 * (100 << 20));
            site.await(
                    "writes are taken",
                    status -> assertThat(status.getWritable()).isTrue());
            site.assertIntact("old");
        }
    }

    /** As another program might. The reserve is an eighth of the disk. */
    private static void fillAllButTheReserve(Site site, LoopDisk disk) {
        long free = disk.path().toFile().getUsableSpace() - disk.path().toFile().getTotalSpace() / 8;
        if (free > 0) {
            site.outside.with("AT", disk.path()).ok("fallocate -l " + free + " \"$(mktemp -p \"$AT\"/lost+found)\"");
        }
    }
}
