package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;

class FlumeTest extends SandboxedTest {
    @Test
    void theHdfsSinkStreamsALogInAndFinishesItsFileWhenStopped() throws IOException {
        sandbox.fetch("flume", "FLUME_JARS");
        Files.writeString(sandbox.scratch().resolve("flume.properties"), """
                agent.sources = log
                agent.channels = memory
                agent.sinks = varve
                agent.sources.log.type = TAILDIR
                agent.sources.log.channels = memory
                agent.sources.log.filegroups = app
                agent.sources.log.filegroups.app = %1$s/app.txt
                agent.sources.log.positionFile = %1$s/position.json
                agent.channels.memory.type = memory
                agent.channels.memory.capacity = 10000
                agent.sinks.varve.type = hdfs
                agent.sinks.varve.channel = memory
                agent.sinks.varve.hdfs.path = hdfs://namenode/logs
                agent.sinks.varve.hdfs.fileType = DataStream
                agent.sinks.varve.hdfs.rollCount = 2000
                agent.sinks.varve.hdfs.rollSize = 0
                agent.sinks.varve.hdfs.rollInterval = 0
                """.formatted(sandbox.scratch()));
        sandbox.ok("seq -f 'event %g' 2500 > app.txt");
        sandbox.daemon(
                "flume",
                "java -cp \"$FLUME_JARS:$(varve classpath):$HADOOP_HOME/etc/hadoop\" org.apache.flume.node.Application -n agent -f flume.properties");

        awaitAllEvents();
        sandbox.ok("seq -f 'event %g' 2501 5000 >> app.txt");
        awaitAllEvents();
        assertThat(sandbox.ok("ls \"$MNT/logs\"").lines())
                .hasSize(3)
                .last()
                .asString()
                .endsWith(".tmp");

        sandbox.ok("kill $(< flume.pid)");
        sandbox.awaitLine("flume", "Stopping lifecycle supervisor");
        Await.until(
                "the open file has its final name",
                () -> !sandbox.ok("ls \"$MNT/logs\"").contains(".tmp"));
        awaitAllEvents();
    }

    private void awaitAllEvents() {
        Await.until(
                "the mount shows every event",
                () -> sandbox.ok("cat \"$MNT\"/logs/* | cmp - app.txt || { tail flume.log; exit 1; }")
                        .isEmpty());
    }
}
