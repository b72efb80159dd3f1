package io.varve.nativetest.job;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** CSV, and files that are not what their names say. */
class RecordsTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String directory = "/" + cluster.newDirectory();
    private final Shell shell = cluster.shell().cd(Path.of(cluster.mnt() + directory));

    @Test
    void everyPartOfACsvJobHasTheHeaderAndWholeRecords() {
        String counted = shell.ok("""
                mkdir in
                { printf 'id;note\\r\\n'; printf '%s;"one\\ntwo\\nthree"\\r\\n' $(seq 2000); } > in/a.CSV
                printf 'note;id\\n"one\\ntwo\\nthree";5" disk' | xz > in/b.csv.xz
                varve job stream -D varve.input.header=true -D mapreduce.input.fileinputformat.split.maxsize=7000 \\
                    -input in -output out -numReduceTasks 0 >/dev/null
                python3 -c 'import csv, sys
                rows = [row for part in sys.argv[1:] for row in csv.DictReader(open(part, newline=""), delimiter=";")]
                print(len(sys.argv[1:]), len(rows), len({row["id"] for row in rows}), {row["note"] for row in rows})
                ' out/part-*
                """);

        assertThat(counted).isEqualTo("8 2001 2001 {'one\\ntwo\\nthree'}\n");
    }

    @Test
    void aRotatedLogIsDecodedAndAnArchiveIsRefused() {
        shell.ok("seq 30000 | gzip > access.log.gz.1; python3 -m zipfile -c export.csv access.log.gz.1");

        assertThat(shell.ok("varve map --split-size 9K 'wc -l' access.log.gz.1"))
                .isEqualTo("30000\n");
        assertThat(shell.run("varve map --split-size 9K 'wc -l' export.csv").sentence())
                .contains(directory + "/export.csv is a zip archive");
    }
}
