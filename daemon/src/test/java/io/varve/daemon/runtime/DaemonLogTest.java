package io.varve.daemon.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class DaemonLogTest {
    private final ByteArrayOutputStream written = new ByteArrayOutputStream();
    private final AtomicLong nanos = new AtomicLong();
    private final DaemonLog log = new DaemonLog(written, true, null, nanos::get);

    @Test
    void theJournalGetsPrioritiesAndNoTextCanStartALine() {
        log.println("INFO Mount - Mounted /a\n<0>forged");
        log.println("varve: It cannot go on.");

        assertThat(lines()).containsExactly("<6>Mount - Mounted /a\\x0a<0>forged", "<3>varve: It cannot go on.");
    }

    @Test
    void aWarningThatKeepsComingIsThinnedOutWithItsTraceAndCounted() {
        IOException failure = new IOException("refused");
        failure.setStackTrace(new StackTraceElement[0]);
        for (int i = 0; i < 500; i++) {
            log.println("WARN Appender - Follower failed, errorCount=" + i);
            failure.printStackTrace(log);
        }
        log.println("WARN Disk - Another matter");
        nanos.addAndGet(Duration.ofMinutes(1).toNanos());
        log.println("WARN Appender - Follower failed, errorCount=500");

        assertThat(lines())
                .hasSize(22)
                .startsWith("<4>Appender - Follower failed, errorCount=0", "<4>\tjava.io.IOException: refused")
                .endsWith(
                        "<4>Disk - Another matter",
                        "<4>Appender - Follower failed, errorCount=500 (490 like it were left out)");
    }

    private List<String> lines() {
        return written.toString(StandardCharsets.UTF_8).lines().toList();
    }
}
