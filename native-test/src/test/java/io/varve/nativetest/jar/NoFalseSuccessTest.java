package io.varve.nativetest.jar;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Hadoop jobs that could lose, repeat or misread records and still succeed. */
@Tag("long")
class NoFalseSuccessTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String directory = cluster.newDirectory();
    private final Shell shell = Jars.addTo(cluster.shell(), cluster.scratch())
            .cd(cluster.mnt().resolve(directory))
            .with("D", "/" + directory);

    @ParameterizedTest
    @CsvSource({
        "error, 4, in the mapper",
        "error in a thread, 1, in a thread",
        "throwable, 1, neither exception nor error",
        "failed spill, 1, in the combiner"
    })
    void aMishapFailsTheJobWithItsCause(String line, int threads, String cause) {
        Result job = shell.with("LINE", line).run("""
                { seq 100; echo "$LINE"; seq 30000; } > in
                varve job jar $JOBS ${OWN}Mishaps $D/in $D/out %d || exit
                echo "$(wc -l < out/part-00000) of $(wc -l < in) lines" >&2
                """.formatted(threads));

        assertThat(job.stderr()).containsPattern("varve: job-.* failed on .*" + cause);
        assertThat(shell.ok("ls")).isEqualTo("in\n");
    }

    @Test
    void hadoopsTextFormatsAreGivenNoFileThatTheyWouldMisread() {
        shell.ok("seq 100 | gzip | tee access.log.gz > access.log.gz.1");

        assertThat(shell.run("varve job jar $EXAMPLES wordcount $D/access.log.gz.1 $D/new")
                        .stderr())
                .contains("/access.log.gz.1 is gzip data");
        assertThat(shell.run("varve job stream -io text -input access.log.gz.1 -output old")
                        .stderr())
                .contains("/access.log.gz.1 is gzip data");
        assertThat(shell.ok("varve job jar $JOBS ${OWN}Mishaps $D/access.log.gz $D/out 4; wc -l < out/part-00000"))
                .isEqualTo("100\n");
    }

    @Test
    void aStreamingJobThatIsHandedToHadoopKeepsCsvWhole() {
        String job = "varve job stream -io text -D mapreduce.job.maps=4 -input in -output out -numReduceTasks 0";
        shell.ok("mkdir in; printf '%s,\"one\\ntwo\"\\n' $(seq 100) > in/a.csv");

        assertThat(shell.run(job + " -D varve.input.header=true").sentence()).contains("varve.input.header");
        assertThat(shell.ok(job + " -mapper 'wc -l'; cat out/part-*")).isEqualTo("200\t\n");
    }
}
