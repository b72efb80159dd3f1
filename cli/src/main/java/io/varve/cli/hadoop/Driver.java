package io.varve.cli.hadoop;

import com.google.common.base.Splitter;
import com.google.common.util.concurrent.Uninterruptibles;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;

/** Runs a job jar's main class in a JVM that has Hadoop. */
final class Driver {
    private static final Duration STOP_LIMIT = Duration.ofSeconds(10);

    private Driver() {}

    /** Returns its exit code. */
    static int run(Config config, String jar, List<String> arguments, ProcessBuilder.Redirect stdout)
            throws IOException {
        List<String> line = new ArrayList<>(
                List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        List<String> own = Splitter.onPattern("\\s+")
                .omitEmptyStrings()
                .splitToList(System.getenv().getOrDefault("HADOOP_CLIENT_OPTS", ""));
        line.addAll(HadoopJars.jobJvm());
        // A driver mostly waits, so it gets the flags that start fastest. HADOOP_CLIENT_OPTS replaces them.
        line.addAll(own.isEmpty() ? List.of("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1") : own);
        line.addAll(List.of("io.varve.hadoop.submit.JarMain", jar));
        line.addAll(arguments);
        if (!line.stream().allMatch(word -> EscapedText.bytes(word).isValidUtf8())) {
            throw FsException.of(Code.EINVAL, "Hadoop's programs take only arguments that are UTF-8.");
        }
        ProcessBuilder builder = new ProcessBuilder(line).inheritIO().redirectOutput(stdout);
        builder.environment().put("VARVE_CONF", config.file().toString());
        Process driver = builder.start();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(driver)));
        return Waits.await(driver.onExit()).exitValue();
    }

    /** Sends SIGTERM and waits, so that the driver can report on the jobs that it leaves running. */
    private static void stop(Process driver) {
        driver.destroy();
        try {
            Uninterruptibles.getUninterruptibly(driver.onExit(), STOP_LIMIT);
        } catch (ExecutionException | TimeoutException e) {
            driver.destroyForcibly();
        }
    }
}
