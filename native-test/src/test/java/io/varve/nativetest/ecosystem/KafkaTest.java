package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Project;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class KafkaTest extends SandboxedTest {
    private static final String JAVA = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx512m ";
    /** As bin/flume-ng starts it: with Flume's own jars, and then the home's class path. */
    private static final String FLUME = JAVA + "-cp \"$FLUME_JARS:$($HADOOP_HOME/bin/hadoop classpath)\""
            + " org.apache.flume.node.Application -n agent -f flume.properties";

    private static final Duration LIMIT = Duration.ofMinutes(3);

    @Test
    void everyEventReachesAFileThoughFlumeIsKilledWhileTheyFlow() throws IOException {
        startBroker();
        configureFlume();
        sandbox.set("PROGRAM", Project.root().resolve("native-test/src/test/resources/ecosystem/KafkaEvents.java"));
        sandbox.daemon("flume", FLUME);
        sandbox.daemon("producer", JAVA + "-cp \"$KAFKA_JARS\" \"$PROGRAM\"");
        awaitEvents(2500);

        sandbox.ok("kill -KILL $(< flume.pid)");
        // Its file channel stays locked until it has gone.
        Await.until(
                "Flume has gone",
                () -> sandbox.ok("ls /proc/$(< flume.pid)/fd 2> /dev/null || true")
                        .isEmpty());
        int atKill = events().size();
        sandbox.daemon("flume", FLUME);
        awaitEvents(atKill + 2500);
        sandbox.ok("touch enough");
        sandbox.awaitLine("producer", "Acknowledged: ");
        int sent = Integer.parseInt(
                sandbox.ok("sed -n 's/^Acknowledged: //p' producer.log").strip());

        awaitEvents(sent);
        assertThat(events())
                .isEqualTo(IntStream.range(0, sent)
                        .mapToObj(number -> "event " + number + " ends")
                        .collect(Collectors.toSet()));
        // Hadoop reads the file that the killed agent left open just as the mount does.
        sandbox.ok(
                "$HADOOP_HOME/bin/hdfs dfs -cat 'hdfs://nameservice1/events/*' | sort -u | cmp - <(cat $MNT/events/* | sort -u)");
        System.out.printf("Kafka acknowledged %d events; %d were in files at the kill.%n", sent, atKill);
    }

    private void startBroker() throws IOException {
        sandbox.fetch("kafka", "KAFKA_JARS");
        Files.writeString(sandbox.scratch().resolve("kafka.properties"), """
                process.roles = broker,controller
                node.id = 1
                controller.quorum.voters = 1@127.0.0.1:9093
                controller.listener.names = CONTROLLER
                listeners = PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093
                log.dirs = %s/kafka
                num.partitions = 3
                offsets.topic.num.partitions = 1
                offsets.topic.replication.factor = 1
                group.initial.rebalance.delay.ms = 0
                """.formatted(sandbox.scratch()));
        String java = JAVA + "-cp \"$KAFKA_JARS\" ";
        sandbox.ok(
                java + "kafka.tools.StorageTool format --cluster-id AAAAAAAAAAAAAAAAAAAAAg --config kafka.properties");
        sandbox.daemon("kafka", java + "kafka.Kafka kafka.properties");
        sandbox.awaitLine("kafka", "Kafka Server started");
    }

    /** The channel is a durable one, since Flume commits Kafka's offsets once an event is in it. */
    private void configureFlume() throws IOException {
        sandbox.fetch("flume-kafka", "FLUME_JARS");
        Files.writeString(sandbox.scratch().resolve("flume.properties"), """
                agent.sources = kafka
                agent.channels = disk
                agent.sinks = files
                agent.sources.kafka.type = org.apache.flume.source.kafka.KafkaSource
                agent.sources.kafka.channels = disk
                agent.sources.kafka.batchSize = 100
                agent.sources.kafka.kafka.bootstrap.servers = 127.0.0.1:9092
                agent.sources.kafka.kafka.topics = events
                agent.sources.kafka.kafka.consumer.auto.offset.reset = earliest
                agent.channels.disk.type = file
                agent.channels.disk.checkpointDir = %1$s/checkpoint
                agent.channels.disk.dataDirs = %1$s/channel
                agent.sinks.files.type = hdfs
                agent.sinks.files.channel = disk
                agent.sinks.files.hdfs.path = hdfs://nameservice1/events
                agent.sinks.files.hdfs.fileType = DataStream
                agent.sinks.files.hdfs.rollCount = 2000
                agent.sinks.files.hdfs.rollSize = 0
                agent.sinks.files.hdfs.rollInterval = 0
                """.formatted(sandbox.scratch()));
    }

    private void awaitEvents(int count) {
        try {
            Await.until("the files hold " + count + " events", LIMIT, () -> events().size() >= count);
        } catch (AssertionError e) {
            throw new AssertionError(sandbox.ok("tail -n 25 flume.log producer.log"), e);
        }
    }

    /** Flume delivers at least once, and a kill can cut its last line short. */
    private Set<String> events() {
        return sandbox.ok("awk '/ ends$/' $MNT/events/*").lines().collect(Collectors.toSet());
    }
}
