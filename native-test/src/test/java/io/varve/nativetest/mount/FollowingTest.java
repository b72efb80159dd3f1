package io.varve.nativetest.mount;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Readers of a file that is being appended to get no wrong byte, no early end of file and no SIGBUS. follow.c defines
 * the access patterns ("shapes").
 */
class FollowingTest {
    private static final Path FOLLOW = Hosts.compile("follow");
    private static final List<String> SHAPES = List.of("reader", "threads", "reopen", "mapping", "truncated");
    /** Every kind of reader at once, beside calls that change the attributes and names. */
    private static final List<String> MIXED_SHAPES = List.of("mixed", "mixed-truncated", "two-appenders");
    /** That driver has no shared mappings. */
    private static final List<String> JNR_FUSE_SHAPES = List.of("reader", "threads", "reopen", "truncated");

    private static final int LESS_THAN_A_PAGE = 100;
    private static final int MORE_THAN_A_PAGE = 70_000;
    private static final int MANY_REQUESTS = 8_000_000;

    @Test
    void whileAnotherHostAppends() {
        follow(Hosts.fresh(), "$B", SHAPES, 300, LESS_THAN_A_PAGE, MORE_THAN_A_PAGE);
    }

    @Test
    void whileTheirOwnHostChangesAttributesAndNames() {
        follow(Hosts.fresh(), "$B", MIXED_SHAPES, 600, LESS_THAN_A_PAGE);
    }

    @Test
    void whileTheSameHostAppends() {
        follow(Hosts.fresh(), "$A", SHAPES, 200, LESS_THAN_A_PAGE);
    }

    @Test
    void whileTheSameHostWritesThroughThePages() {
        follow(Hosts.fresh(), "$A", List.of("buffered"), 500, LESS_THAN_A_PAGE, MORE_THAN_A_PAGE);
    }

    @Test
    void whileTheSameHostWritesWithODirect() {
        follow(Hosts.fresh(), "$A", List.of("direct"), 300, 512, MANY_REQUESTS);
    }

    @Test
    void throughJnrFuse() {
        follow(Hosts.fresh("driver=jnr-fuse"), "$B", JNR_FUSE_SHAPES, 100, 5000);
    }

    /** Short runs hit races at the start of writing more often, and long ones those of the steady state. */
    @Test
    @Tag("long")
    @Timeout(value = 15, unit = TimeUnit.MINUTES)
    void forTenMinutes() {
        Path preempted = Hosts.compile("preempted");
        long end = System.nanoTime() + Duration.ofMinutes(10).toNanos();
        while (System.nanoTime() - end < 0) {
            follow(Hosts.fresh(), "$B", SHAPES, 1500, LESS_THAN_A_PAGE, 5000, MORE_THAN_A_PAGE);
            follow(Hosts.fresh(), "$B", SHAPES, 0, 1, LESS_THAN_A_PAGE, 4096, 5000);
            follow(Hosts.fresh(), "$A", SHAPES, 500, LESS_THAN_A_PAGE, 5000);
            follow(Hosts.fresh(), "$B", MIXED_SHAPES, 1500, LESS_THAN_A_PAGE, 5000);
            follow(Hosts.fresh(), "$A", List.of("buffered"), 1500, LESS_THAN_A_PAGE, 5000, MORE_THAN_A_PAGE);
            follow(Hosts.fresh(), "$A", MIXED_SHAPES, 500, 5000);
            assertThat(Hosts.fresh().run("'%s' \"$B\"/f f 30".formatted(preempted)))
                    .containsExactly("no wrong byte");
            follow(Hosts.fresh("driver=jnr-fuse"), "$B", JNR_FUSE_SHAPES, 300, LESS_THAN_A_PAGE, 5000);
        }
    }

    private static void follow(Hosts hosts, String writer, List<String> shapes, int millis, int... recordBytes) {
        for (String shape : shapes) {
            for (int bytes : recordBytes) {
                String command = "'%s' %s \"%s\"/f f %d %d".formatted(FOLLOW, shape, writer, bytes, millis);
                assertThat(hosts.run(command + "; rm f"))
                        .as(command)
                        .singleElement()
                        .asString()
                        .matches("[1-9][0-9]* records, [1-9][0-9]* reads, [0-9]+ refused");
            }
        }
    }
}
