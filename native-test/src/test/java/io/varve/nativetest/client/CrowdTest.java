package io.varve.nativetest.client;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.io.Closer;
import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Unchecked;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class CrowdTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String top = cluster.newDirectory();

    @Test
    void aThousandFilesAreOpenAndWrittenAtOnce() {
        String lines = cluster.shell().cd(cluster.mnt().resolve(top)).ok("""
                ulimit -n 2000
                for n in $(seq 1000); do exec {file}>"$n"; files[n]=$file; done
                for round in 1 2; do for n in $(seq 1000); do echo "$n" >&"${files[n]}"; done; done
                for file in "${files[@]}"; do exec {file}>&-; done
                grep '' * | awk -F : '$1 == $2' | wc -l
                """);

        assertThat(lines).isEqualTo("2000\n");
    }

    @Test
    void twoHundredClientsWriteAtOnceAndReadEachOthersFiles() throws Exception {
        ExecutorService threads = Executors.newCachedThreadPool();
        try (Closer clients = Closer.create()) {
            List<Callable<String>> writes = new ArrayList<>();
            List<Callable<String>> reads = new ArrayList<>();
            List<String> expected = new ArrayList<>();
            for (int i = 0; i < 200; i++) {
                VarveClient client = cluster.connect();
                clients.register(client::close);
                String own = "client-" + i;
                String next = "client-" + (i + 1) % 200;
                expected.add(next);
                writes.add(() -> {
                    try (OutputStream out =
                            client.files().newOutputStream(ClusterPath.of(top).child(own))) {
                        out.write(own.getBytes(StandardCharsets.UTF_8));
                    }
                    return own;
                });
                reads.add(() -> {
                    try (InputStream in =
                            client.files().newInputStream(ClusterPath.of(top).child(next))) {
                        return new String(in.readAllBytes(), StandardCharsets.UTF_8);
                    }
                });
            }

            assertThat(threads.invokeAll(writes)).allSatisfy(Future::get);
            assertThat(threads.invokeAll(reads))
                    .<String>extracting(read -> Unchecked.get(read::get))
                    .isEqualTo(expected);
        } finally {
            threads.shutdownNow();
        }
    }
}
