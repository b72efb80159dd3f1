package io.varve.nativetest.job;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.compute.api.JobClient;
import io.varve.compute.job.JobFolder;
import io.varve.compute.job.JobStore;
import io.varve.compute.wire.JobPlan;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.Split;
import io.varve.compute.wire.Streaming;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.protocol.config.Setting;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A compute daemon must handle the job state that an earlier release stored. */
@Tag("long")
class ComputeUpgradeTest {
    @Test
    void aPlanOfFormat2RunsAsItWasCut() throws IOException {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 1");
                VarveClient client = cluster.connect();
                JobClient jobs = new JobClient(cluster.config(), client)) {
            cluster.shell().ok("seq 9 > $MNT/in.csv; varve job list");
            cluster.process("compute-1").stop();
            JobSpec job = jobs.prepare(JobSpec.newBuilder()
                    .addInputs(ByteString.copyFromUtf8("/in.csv"))
                    .setOutput(ByteString.copyFromUtf8("/out"))
                    .setStreaming(Streaming.newBuilder().setMapper(ByteString.copyFromUtf8("paste -sd+"))));
            Split.Builder half = Split.newBuilder()
                    .setPath(job.getInputs(0))
                    .setFile(client.files().stat(ClusterPath.of("/in.csv")).handle())
                    .setFileBytes(18)
                    .setLength(9);
            new JobFolder(client, job).create();
            new JobStore(client, cluster.config().get(Setting.CLUSTER_ID))
                    .savePlan(JobPlan.newBuilder()
                            .setSpec(job)
                            .addSplits(half.build())
                            .addSplits(half.setOffset(9))
                            .build());

            cluster.process("compute-1").start();

            Await.until("it has succeeded", () -> Files.exists(cluster.mnt().resolve("out")));
            assertThat(cluster.shell().ok("cat $MNT/out/part-*")).isEqualTo("1+2+3+4+5\n6+7+8+9\n");
        }
    }

    @Test
    void aSectionThatDoesNotMentionSystemTasksRunsNoneForRoot() {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 1")) {
            assertThat(cluster.shell().ok("echo > $MNT/in; varve map 'id -u' /in"))
                    .isEqualTo("0\n");
            cluster.process("compute-1").stop();
            cluster.shell().ok("sed -i /^system-tasks/d $DIR/varve.conf");
            cluster.process("compute-1").start();

            assertThat(cluster.shell().run("varve map 'id -u' /in").sentence()).contains("runs no tasks for root");
        }
    }
}
