package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class SqoopTest extends SandboxedTest {
    private static final String ROWS = """
            SELECT id, nullif('naïve, "item" ' || id %% 7, 'naïve, "item" 0') AS item, (id / 100.0)::numeric(10, 2) AS price,
              date '2020-01-01' + id %% 365 AS day FROM generate_series(%d, %d) id
            """;
    private static final String FORMAT = " --fields-terminated-by '\\t' ";

    @Test
    void aTableIsImportedBroughtUpToDateAndExported() {
        sandbox.fetch("sqoop", "SQOOP_JARS");
        Postgres postgres = new Postgres(sandbox);
        postgres.sql("CREATE TABLE orders AS " + ROWS.formatted(1, 20_000));
        postgres.sql("ALTER TABLE orders ADD PRIMARY KEY (id); CREATE TABLE exported (LIKE orders)");
        String folder = "hdfs://namenode:8020/orders";

        String first = sqoop("import", "--table orders -m 3 --target-dir " + folder + FORMAT);
        assertThat(sandbox.ok("ls $MNT/orders")).isEqualTo("_SUCCESS\npart-m-00000\npart-m-00001\npart-m-00002\n");
        assertThat(sandbox.ok("head -n 1 $MNT/orders/part-m-00000"))
                .isEqualTo("1\tnaïve, \"item\" 1\t0.01\t2020-01-02\n");
        long bytes = Long.parseLong(sandbox.ok("cat $MNT/orders/* | wc -c").strip());
        assertThat(first)
                .contains("Retrieved 20000 records", "HDFS: Number of bytes written=" + bytes + "\n")
                .contains("Transferred %d.".formatted(bytes >> 10));

        postgres.sql("INSERT INTO orders " + ROWS.formatted(20_001, 25_000));
        String more = sqoop(
                "import",
                "--table orders -m 2 --incremental append --check-column id --last-value 20000 --target-dir " + folder
                        + FORMAT);
        assertThat(more).contains("Retrieved 5000 records", "--last-value 25000");
        assertThat(sandbox.ok("ls $MNT/orders/part-*").lines()).hasSize(5);

        assertThat(sqoop("export", "--table exported -m 2 --export-dir " + folder + FORMAT))
                .contains("Exported 25000 records")
                .doesNotContain("Transferred 0 bytes");
        assertThat(
                        postgres.sql(
                                "SELECT count(*), (SELECT count(*) FROM exported) FROM (TABLE orders INTERSECT TABLE exported) same"))
                .isEqualTo("25000|25000\n");
        assertThat(sandbox.ok("varve job list").lines())
                .filteredOn(line -> line.contains("succeeded"))
                .hasSize(3);
    }

    /** Starts it as its bin/sqoop does, which Maven Central does not have. Returns its log. */
    private String sqoop(String tool, String options) {
        return sandbox.ok("""
                ln -sfn "${SQOOP_JARS%%/*}" lib
                export SQOOP_HOME=$PWD HADOOP_MAPRED_HOME=$HADOOP_HOME
                HADOOP_CLASSPATH=$SQOOP_JARS $HADOOP_HOME/bin/hadoop org.apache.sqoop.Sqoop %s \\
                  --connect %s --username postgres --bindir classes --outdir sources %s > sqoop.log 2>&1 ||
                  { tail -n 60 sqoop.log >&2; exit 1; }
                cat sqoop.log
                """.formatted(tool, Postgres.URL, options));
    }
}
