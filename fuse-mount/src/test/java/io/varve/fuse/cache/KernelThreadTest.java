package io.varve.fuse.cache;

import static io.varve.fuse.cache.Procfs.State.BLOCKED;
import static io.varve.fuse.cache.Procfs.State.RUNNABLE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class KernelThreadTest {
    private final KernelThread thread = KernelThread.fromNow(Integer.MAX_VALUE);

    @Test
    void timeSpentWaitingForTheProcessorDoesNotCountAsBlocked() {
        assertThat(thread.observe(RUNNABLE, 0, 0)).isFalse();
        assertThat(thread.observe(RUNNABLE, 0, MILLISECONDS.toNanos(5000))).isFalse();
        assertThat(thread.observe(BLOCKED, -1, MILLISECONDS.toNanos(5005))).isFalse();
        assertThat(thread.observe(BLOCKED, -1, MILLISECONDS.toNanos(6005))).isTrue();
    }
}
