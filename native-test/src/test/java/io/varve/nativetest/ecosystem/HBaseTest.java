package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Project;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class HBaseTest extends SandboxedTest {
    /** As bin/hbase starts it: with HBase's own jars, which include a Hadoop, and then the home's class path. */
    private static final String JAVA = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g"
            + " --add-opens=java.base/{java.lang,java.lang.reflect,java.net,java.nio,java.util,java.util.regex,sun.nio.ch,jdk.internal.misc}=ALL-UNNAMED"
            + " -Dhbase.log.dir=. -cp \".:$HBASE_JARS:$($HADOOP_HOME/bin/hadoop classpath)\" ";

    @Test
    void aRegionServerThatIsDeclaredDeadAcknowledgesNothingThatIsLostAndAnotherStopsCleanly() throws IOException {
        sandbox.fetch("hbase", "HBASE_JARS");
        configure(Map.of(
                "hbase.rootdir", "hdfs://namenode:8020/hbase",
                "hbase.cluster.distributed", "true",
                "hbase.zookeeper.quorum", "127.0.0.1",
                "hbase.tmp.dir", sandbox.scratch().toString(),
                "hbase.master.info.port", "-1",
                "hbase.regionserver.info.port", "-1",
                "hbase.regionserver.port", "0",
                "hbase.master.wait.on.regionservers.mintostart", "2",
                // A slow heartbeat, so that the region server does not learn that it was declared dead before its log
                // is split.
                "hbase.regionserver.msginterval", "40000"));
        sandbox.daemon(
                "zookeeper",
                JAVA
                        + "-Dzookeeper.admin.enableServer=false org.apache.zookeeper.server.ZooKeeperServerMain 2181 zookeeper");
        sandbox.awaitLine("zookeeper", "binding to port");
        sandbox.daemon("master", JAVA + "org.apache.hadoop.hbase.master.HMaster start");
        sandbox.daemon("region-1", JAVA + "org.apache.hadoop.hbase.regionserver.HRegionServer start");
        sandbox.daemon("region-2", JAVA + "org.apache.hadoop.hbase.regionserver.HRegionServer start");
        sandbox.awaitLine("master", "Master has completed initialization");

        sandbox.set("PROGRAM", Project.root().resolve("native-test/src/test/resources/ecosystem/HBaseRows.java"));
        assertThat(sandbox.ok(JAVA + "\"$PROGRAM\" 2> rows.log || { tail -n 30 rows.log >&2; exit 1; }"))
                .isEqualTo("0 lost\n");
        System.out.print(sandbox.ok("grep 'rows were acknowledged' rows.log"));

        String heir = sandbox.ok("grep -L \"recovered the file's lease\" region-?.log || true")
                .strip()
                .replace(".log", "");
        assertThat(heir).isIn("region-1", "region-2");
        sandbox.ok("kill $(< " + heir + ".pid)");
        sandbox.awaitLine(heir, "Shutdown hook finished");
        assertThat(sandbox.ok("cat " + heir + ".log")).doesNotContain("Stream is closed", "ABORTING");
    }

    private void configure(Map<String, String> settings) throws IOException {
        Files.writeString(
                sandbox.scratch().resolve("hbase-site.xml"),
                settings.entrySet().stream()
                        .map(setting -> "<property><name>%s</name><value>%s</value></property>"
                                .formatted(setting.getKey(), setting.getValue()))
                        .collect(Collectors.joining("\n", "<configuration>", "</configuration>")));
        Files.writeString(sandbox.scratch().resolve("log4j.properties"), """
                log4j.rootLogger = INFO, console
                log4j.appender.console = org.apache.log4j.ConsoleAppender
                log4j.appender.console.target = System.err
                log4j.appender.console.layout = org.apache.log4j.SimpleLayout
                """);
    }
}
