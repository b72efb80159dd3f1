package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class PigTest extends SandboxedTest {
    @BeforeEach
    void fetchPigAndWriteItsInput() {
        sandbox.fetch("pig", "PIG_JARS");
        sandbox.ok("""
                echo 'rule org.roaringbitmap.** org.apache.pig.@0' > rules
                java -cp "$PIG_JARS" org.pantsbuild.jarjar.Main process rules "${PIG_JARS%/*}/RoaringBitmap.jar" bitmaps.jar
                mkdir $MNT/sales
                seq 30000 | awk -v OFS='\\t' '{ print $1, $1 % 5, $1 % 101 > ENVIRON["MNT"] "/sales/" $1 % 2 }'
                printf '%s\\t%s\\n' 0 Åre 1 Bern 2 Cork 3 Delft 4 Essen > $MNT/shops
                """);
    }

    @Test
    void aScriptOfSeveralJobsJoinsGroupsAndOrders() {
        String log = pig(0, """
                sales = LOAD 'hdfs://namenode:8020/sales' AS (id: long, shop: int, price: int);
                shops = LOAD '/shops' AS (shop: int, town: chararray);
                joined = JOIN sales BY shop, shops BY shop PARALLEL 2;
                totals = FOREACH (GROUP joined BY town) GENERATE group AS town, COUNT(joined), SUM(joined.price) AS total;
                best = ORDER totals BY total DESC, town;
                STORE best INTO '/totals';
                """);

        assertThat(sandbox.ok("cat $MNT/totals/part-*")).hasLineCount(5).isEqualTo(sandbox.ok("""
                awk -v OFS='\\t' 'NR == FNR { town[$1] = $2; next } { count[$2]++; total[$2] += $3 }
                  END { for (shop in town) print town[shop], count[shop], total[shop] }' $MNT/shops $MNT/sales/* |
                  LC_ALL=C sort -k3,3nr -k1,1
                """));
        assertThat(sandbox.ok("varve job list").lines())
                .filteredOn(line -> line.contains("succeeded"))
                .hasSize(4);
        long bytes = Long.parseLong(sandbox.ok("cat $MNT/totals/* | wc -c").strip());
        assertThat(log)
                .contains("Successfully read 30000 records", "Successfully stored 5 records (" + bytes + " bytes)")
                // The join's maps and reduces, and eight timings of them, which come from the task reports.
                .containsPattern("job_\\d+_0001\t2\t2(\t\\d+){8}\t.*HASH_JOIN");
    }

    @Test
    void aTasksFailureReachesPigsOwnReport() {
        String log = pig(2, """
                SET mapreduce.map.maxattempts 1;
                sales = LOAD '/sales' AS (id: long, shop: int, price: int);
                ASSERT sales BY price < 100, 'too dear';
                STORE sales INTO '/checked';
                """);

        assertThat(log).containsPattern("ERROR .*PigStats +- ERROR .*Assertion violated: too dear");
        sandbox.ok("test ! -e $MNT/checked");
    }

    /** Starts it as its bin/pig does, which Maven Central does not have. Returns its log. */
    private String pig(int exitCode, String script) {
        sandbox.set("PIG", script);
        return sandbox.ok("""
                printf %%s "$PIG" > script.pig
                code=0
                HADOOP_CLASSPATH=$PIG_JARS:$PWD/bitmaps.jar $HADOOP_HOME/bin/hadoop jar "${PIG_JARS%%/*}/pig.jar" script.pig > pig.log 2>&1 || code=$?
                ((code == %d)) || { echo "Pig exited with $code" >&2; tail -n 60 pig.log pig_*.log >&2; exit 1; }
                cat pig.log
                """.formatted(exitCode));
    }
}
