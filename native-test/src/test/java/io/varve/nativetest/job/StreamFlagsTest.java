package io.varve.nativetest.job;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Hadoop streaming's flags and properties, several to a job. */
class StreamFlagsTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String directory = "/" + cluster.newDirectory();
    private final Shell shell = cluster.shell().cd(Path.of(cluster.mnt() + directory));

    @Test
    void keyFieldsPartitionAndSortAndSeparatorsAreReplaced() {
        String parts = shell.ok("""
                printf '%s\\n' a.9.x.y b.1.z a.10.w a.-2.v b.1.5 lone > in
                varve job stream -input in -output out -mapper cat -reducer "tr '\\t' =" -numReduceTasks 2 \\
                    -D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2 \\
                    -D map.output.key.field.separator=. -D mapreduce.partition.keypartitioner.options=-k1,1 \\
                    -D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \\
                    -D mapreduce.partition.keycomparator.options='-k1,1 -k2,2nr' \\
                    -D stream.reduce.output.field.separator== -D mapreduce.output.textoutputformat.separator=' -> ' \\
                    -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner >&2
                cat out/part-00000; echo; cat out/part-00001
                """);

        assertThat(parts).isEqualTo("b.1 -> z\nb.1 -> 5\nlone\n\na.10 -> w\na.9 -> x.y\na.-2 -> v\n");
    }

    @Test
    void aTotalOrderMakesEvenCompressedPartsThatFollowEachOther() {
        Result sizes = shell.run("""
                seq 40000 > in
                varve job stream -input in -output out -mapper rev -totalOrder -numReduceTasks 4 \\
                    -D mapreduce.input.fileinputformat.split.maxsize=100000 \\
                    -D mapreduce.output.fileoutputformat.compress=true \\
                    -D mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.GzipCodec >&2
                zcat out/part-*.gz | cmp - <(rev in | sort)
                for part in out/part-*; do zcat $part | wc -l; done
                """).ok();

        assertThat(sizes.lines())
                .hasSize(4)
                .allSatisfy(lines -> assertThat(Integer.parseInt(lines)).isBetween(9000, 11_000));
    }

    @Test
    void archivesAreUnpackedAndCountersAndStatusAreKept() {
        String id = StreamJobTest.idIn(shell.ok("""
                mkdir -p tools/bin data; echo 'echo $1' > tools/bin/say; echo stored > data/word; echo x > in
                tar czf tools.tgz tools; python3 -m zipfile -c data.zip data
                varve job stream -input in -output out -archives tools.tgz#t,data.zip \\
                    -files data#folder,varve://%s/data/word#shared -D my.own-word=own -mapper '
                        sh t/tools/bin/say $my_own_word; cat data.zip/data/word folder/word shared
                        echo ${mapred_task_id:0:8} $mapreduce_job_maps ${map_input_file##*/}
                        printf "reporter:%%s\\n" counter:Books,read,2 counter:Books,read,3 status:resting >&2' \\
                    -reducer NONE
                """.formatted(directory)));

        assertThat(shell.ok("cat out/part-00000")).isEqualTo("own\nstored\nstored\nstored\nattempt_ 1 in\n");
        assertThat(shell.ok("varve job status " + id)).containsPattern("Books:read +5\n");
        assertThat(shell.ok("varve job logs " + id)).endsWith("Succeeded. Its last status: resting\n");
    }

    @Test
    void eachLineCanBeATaskAndAggregateFoldsWhatTheyWrite() {
        String result = shell.ok("""
                printf '7\\n\\n35\\n2' > in
                varve job stream -input in -output out -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat \\
                    -reducer aggregate -numReduceTasks 9 -lazyOutput -mapper 'read -r offset n
                        printf "%s\\t%s\\n" LongValueSum:sum ${n:-0} LongValueMax:offset $offset LongValueSum:maps 1' >&2
                sort out/part-*; find out -name 'part-*' -empty
                """);

        assertThat(result).isEqualTo("maps\t4\noffset\t6\nsum\t44\n");
    }

    @Test
    void smallFilesShareTasksAndStillEachHasARunOfTheMapper() {
        String report = shell.ok("""
                mkdir 'in[1]' in1; cd 'in[1]'; echo other > ../in1/f0
                for n in $(seq 10 49); do printf 'header\\nf%s' $n > f$n; done
                echo 'tail -n +2 | grep -x ${map_input_file##*/}' > $SCRATCH/on-the-hosts.sh
                varve job stream -input 'f*' -output ../out -mapper "bash '$SCRATCH/on-the-hosts.sh'" -reducer NONE
                cat ../out/part-* | cmp - <(ls)
                """);

        assertThat(report).doesNotContain(": 40 map tasks");
    }

    @Test
    void whatIsNotSupportedIsRefusedByName() {
        String job = "varve job stream -input in -output out -mapper cat ";

        assertThat(shell.run(job + "-mapdebug x").sentence()).contains("-mapdebug");
        assertThat(shell.run(job + "-partitioner com.example.Mine").sentence())
                .contains("com.example.Mine", "-libjars");
    }

    @Test
    @Tag("long")
    void hadoopAndVarveReadEachOthersCompressedPartsAndSequenceFilesGoToHadoop() {
        shell.within(Duration.ofMinutes(10)).ok("""
                seq 100000 > in
                compressed='-D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress'
                for codec in Lz4 Snappy BZip2 Default; do
                    varve job stream $compressed.${codec}Codec -input in -output ours-$codec -mapper cat -reducer NONE
                    varve job stream $compressed.${codec}Codec -input ours-$codec -output theirs-$codec -mapper cat \\
                        -reducer NONE -io text
                    varve map 'cut -f1' theirs-$codec | cmp - in
                done
                varve job stream -input in -output sequence -mapper cat -reducer NONE \\
                    -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat
                varve job stream -input sequence -output text -inputformat SequenceFileAsTextInputFormat \\
                    -mapper 'cut -f1' -D mapred.text.key.comparator.options=-nr -outputformat TextOutputFormat
                cut -f1 text/part-* | tac | cmp - in
                """);
    }
}
