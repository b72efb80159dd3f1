package io.varve.protocol.daemon;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Phaser;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class ThreadsTest {
    @Test
    void noTaskIsLostOrRepeatedWhileTheThreadKeepsTimingOut() throws InterruptedException {
        ThreadPoolExecutor pool = Threads.pool("test", 1);
        pool.setKeepAliveTime(50, TimeUnit.MICROSECONDS);
        Random random = new Random(1);
        List<Integer> done = new ArrayList<>();
        for (int task = 0; task < 3000; task++) {
            int number = task;
            pool.execute(() -> done.add(number));
            LockSupport.parkNanos(random.nextInt(3) * 50_000L);
        }
        pool.shutdown();

        assertThat(pool.awaitTermination(1, TimeUnit.MINUTES)).isTrue();
        assertThat(done.stream().sorted().toList())
                .isEqualTo(IntStream.range(0, 3000).boxed().toList());
    }

    @Test
    void aPeriodicTaskRunsAgainAfterAnError() throws InterruptedException {
        ScheduledExecutorService timer = Threads.timer("test");
        CountDownLatch runs = new CountDownLatch(2);
        timer.scheduleWithFixedDelay(
                () -> {
                    runs.countDown();
                    if (runs.getCount() == 1) {
                        throw new NoClassDefFoundError("expected by the test");
                    }
                },
                0,
                1,
                TimeUnit.MILLISECONDS);

        assertThat(runs.await(30, TimeUnit.SECONDS)).isTrue();
        timer.shutdownNow();
    }

    @Test
    void noTaskWaitsWhileAThreadIsIdle() throws InterruptedException {
        ThreadPoolExecutor pool = Threads.pool("test", 4);
        for (int round = 0; round < 500; round++) {
            Phaser allRunning = new Phaser(5);
            IntStream.range(0, 4).forEach(task -> pool.execute(allRunning::arriveAndAwaitAdvance));
            assertThat(allRunning.awaitAdvanceInterruptibly(allRunning.arrive()))
                    .isEqualTo(1);
        }
        pool.shutdown();

        assertThat(pool.awaitTermination(10, TimeUnit.SECONDS)).isTrue();
    }
}
