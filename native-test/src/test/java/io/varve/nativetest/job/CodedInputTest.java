package io.varve.nativetest.job;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Result;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class CodedInputTest {
    @Test
    void mapTasksReadCodedAndCompressedInputLocally() {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 3 --block-size 8M")) {
            cluster.shell().within(Duration.ofMinutes(3)).ok("""
                    seq 2000000 > numbers
                    for name in coded packed; do varve fs -mkdir /$name; varve fs -put numbers /$name/; done
                    varve policy set /coded --erasure 2+1
                    varve policy set /packed --erasure 2+1 --compress zstd
                    varve policy wait /""");

            Result job = cluster.shell()
                    .run(
                            "varve job stream -input /coded -input /packed -output /counts -mapper 'wc -l' -numReduceTasks 0")
                    .ok();

            assertThat(cluster.shell()
                            .ok("cat $MNT/counts/part-*")
                            .lines()
                            .mapToLong(line -> Long.parseLong(line.strip()))
                            .sum())
                    .isEqualTo(4_000_000);
            Matcher report =
                    Pattern.compile("(\\d+) map tasks \\((\\d+) data-local\\)").matcher(job.text());
            assertThat(report.find()).isTrue();
            int maps = Integer.parseInt(report.group(1));
            // Each file has two chunks of two parts, and the middle two share a task if they happen to share a host.
            assertThat(maps).isGreaterThanOrEqualTo(6);
            // A task that has waited long enough for its host runs elsewhere, as it may on a busy machine.
            assertThat(Integer.parseInt(report.group(2))).isGreaterThan(maps / 2);
        }
    }
}
