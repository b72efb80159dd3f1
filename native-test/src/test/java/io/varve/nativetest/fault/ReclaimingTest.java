package io.varve.nativetest.fault;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.ExtraMount;
import io.varve.nativetest.harness.Shell;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Space that takes a minute or more to come back, under default settings. */
class ReclaimingTest {
    private static final long GIB = 1L << 30;

    @Test
    void whatAKilledMountHeldAndLeftUnfinishedIsFreed() throws IOException {
        try (Site site = Site.start(3);
                ExtraMount doomed = site.cluster.mount("")) {
            site.write("kept", 1);
            try (Shell.Running writer =
                    site.shell.cd(doomed.path()).start("exec 3>nameless; rm nameless; exec cat /dev/zero >&3")) {
                Await.until("it has written much", () -> site.storedBytes() > 300 << 20);
                doomed.process().kill();
                assertThat(writer.await().exitCode()).isNotZero();
            }

            Await.until("only the kept file is left", Duration.ofMinutes(2), () -> site.storedBytes() < 4 << 20);
            site.assertIntact("kept");
        }
    }

    @Test
    @Tag("long")
    void spaceReturnsWhileAlwaysSomeClientHasJustDied() throws IOException {
        try (Site site = Site.start(3)) {
            site.write("deleted", 100);
            try (Shell.Running dying = site.shell
                    .within(Duration.ofMinutes(5))
                    .start("while :; do sleep 11 | timeout -s KILL 10 varve fs -put -f - /dying || echo died; done")) {
                Await.until("a client has died", () -> dying.soFar().text().contains("died"));
                site.shell.ok("rm deleted");

                Await.until("the space is back", Duration.ofMinutes(2), () -> site.storedBytes() < 4 << 20);
                assertThat(dying.isAlive()).isTrue();
            }
        }
    }

    @Test
    @Tag("long")
    @Timeout(value = 15, unit = TimeUnit.MINUTES)
    void aFileIsCompactAgainAfter200000RandomOverwrites() throws IOException {
        try (Site site = Site.start(3)) {
            site.write("large", 1024);
            double firstRead = secondsToRead(site);

            List<String> thousands =
                    site.shell.within(Duration.ofMinutes(8)).run("""
                    python3 - <<'END'
                    import os, random, time
                    random.seed(1)
                    there, here = (os.open(top + "/large", os.O_WRONLY) for top in (".", os.environ["SCRATCH"]))
                    for thousand in range(200):
                        writes = [(random.randbytes(4096), random.randrange(1 << 18) << 12) for _ in range(1000)]
                        start = time.monotonic()
                        for write in writes:
                            os.pwrite(there, *write)
                        os.fsync(there)
                        print(time.monotonic() - start)
                        for write in writes:
                            os.pwrite(here, *write)
                    END""").ok().lines();
            long quietSince = System.nanoTime();

            Await.until("the file is compact", Duration.ofMinutes(4), () -> {
                Thread.sleep(2000);
                assertThat(site.storedBytes()).isLessThan(3 * GIB * 3 / 2);
                assertThat(site.extents("large")).hasSizeLessThan(1000);
                return true;
            });
            long quietSeconds = Duration.ofNanos(System.nanoTime() - quietSince).toSeconds();
            site.assertIntact("large");
            System.out.printf(
                    "After %d quiet seconds: %d extents, %.2f times its size a copy, read at %.2f times its first speed."
                            + " Thousands of overwrites took %s s at first and %s s at last.%n",
                    quietSeconds,
                    site.extents("large").size(),
                    site.storedBytes() / (3.0 * GIB),
                    firstRead / secondsToRead(site),
                    thousands.subList(0, 5),
                    thousands.subList(195, 200));
        }
    }

    /** The best of three, with the mount's pages dropped. */
    private static double secondsToRead(Site site) {
        return IntStream.range(0, 3)
                .mapToDouble(round -> {
                    site.shell.ok("dd if=large iflag=nocache count=0 status=none");
                    long start = System.nanoTime();
                    site.shell.ok("cat large > /dev/null");
                    return (System.nanoTime() - start) / 1e9;
                })
                .min()
                .orElseThrow();
    }
}
