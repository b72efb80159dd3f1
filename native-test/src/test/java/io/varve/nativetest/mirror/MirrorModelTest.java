package io.varve.nativetest.mirror;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.client.api.VarveClient;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.TestProcess;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Changes a tree at random through a mount, and mirrors it while the command or either cluster's servers are killed. The
 * target's mount must always show exactly one of the source's states. Now and then the target is promoted in the middle of
 * a round, and the two change places. {@code -Dseed=N} and {@code -Drounds=N} choose the run.
 */
@Tag("long")
class MirrorModelTest {
    private static final long SEED = Long.getLong("seed", 1);
    private static final int ROUNDS = Integer.getInteger("rounds", 10);

    private enum Kill {
        COMMAND,
        SOURCE_META,
        TARGET_META,
        SOURCE_CHUNK,
        TARGET_CHUNK,
        COMMAND_THEN_PROMOTE
    }

    private final Random random = new Random(SEED);
    private TwoSites sites;
    private LocalCluster source;
    private LocalCluster target;
    private int cutShort;

    @Test
    void everyRoundIsExactWhateverIsKilled() throws Exception {
        try (TwoSites started = new TwoSites("")) {
            sites = started;
            source = sites.a;
            target = sites.b;
            sites.shell.ok("mkdir {$A,$B}/{tree,outside}");
            change(60);
            mirror().ok("eval $MIRROR");
            List<Kill> kills = new ArrayList<>();
            for (int round = 0; round < ROUNDS; round++) {
                if (kills.isEmpty()) {
                    Collections.addAll(kills, Kill.values());
                    Collections.shuffle(kills, random);
                }
                round(round, kills.remove(0));
            }
            assertThat(cutShort).as("rounds that were cut short").isPositive();
            assertThat(mirror().ok("varve mirror verify /tree --to $TO /tree")).contains("the target is exact");
            assertThat(sites.shell
                            .ok("ls $A/tree/.snapshot $B/tree/.snapshot | grep -c ^mirror-")
                            .strip())
                    .isIn("2", "3");
        }
    }

    private void round(int round, Kill kill) throws Exception {
        String what = "seed %d, round %d, %s".formatted(SEED, round, kill);
        String before = image(target);
        change(5 + random.nextInt(50));
        // At the bandwidth below, this keeps the round open for a second.
        source.shell().with("N", random.nextInt()).ok("head -c 1M < <(yes $N) > $MNT/tree/ballast");
        String after = image(source);

        try (VarveClient client = target.connect();
                Shell.Running command = mirror().start("eval exec $MIRROR --bandwidth 1M")) {
            Await.until(
                    "the round has begun",
                    () -> !command.isAlive()
                            || TwoSites.state(target, client, "/tree").hasPending());
            Thread.sleep(random.nextInt(random.nextBoolean() ? 200 : 1500));
            strike(kill, command);
        }
        try (VarveClient client = target.connect()) {
            cutShort += TwoSites.state(target, client, "/tree").hasPending() ? 1 : 0;
        }
        String shown = image(target);
        assertThat(shown).as(what).isIn(before, after);

        if (kill == Kill.COMMAND_THEN_PROMOTE) {
            target.shell().ok("varve mirror promote /tree");
            assertThat(image(target)).as(what).isEqualTo(shown);
            LocalCluster promoted = target;
            target = source;
            source = promoted;
        }
        change(random.nextInt(20));
        String outside = sites.image(target.mnt().resolve("outside"));
        mirror().ok("eval $MIRROR");
        assertThat(image(target)).as(what).isEqualTo(image(source));
        assertThat(sites.image(target.mnt().resolve("outside"))).as(what).isEqualTo(outside);
    }

    /** The command either dies with the server, or has to carry on without it. */
    private void strike(Kill kill, Shell.Running command) {
        TestProcess server = switch (kill) {
            case SOURCE_META -> source.leader();
            case TARGET_META -> target.leader();
            case SOURCE_CHUNK -> source.process("chunk-" + (1 + random.nextInt(3)));
            case TARGET_CHUNK -> target.process("chunk-" + (1 + random.nextInt(3)));
            case COMMAND, COMMAND_THEN_PROMOTE -> null;
        };
        boolean survives = server != null && random.nextBoolean();
        if (server != null) {
            server.kill();
        }
        if (!survives) {
            ProcessHandle.of(command.pid()).ifPresent(ProcessHandle::destroyForcibly);
        }
        if (server != null) {
            server.start();
        }
        Result result = command.await();
        if (survives) {
            result.ok();
        }
    }

    private void change(int count) {
        sites.shell
                .with("MNT", source.mnt())
                .ok("bash $TOOLS/change.sh $MNT/tree $MNT/outside %d %d".formatted(random.nextInt(32768), count));
    }

    private Shell mirror() {
        return source.shell().with("TO", target.conf()).with("MIRROR", "varve mirror /tree --to $TO /tree");
    }

    private String image(LocalCluster cluster) {
        return sites.image(cluster.mnt().resolve("tree"));
    }
}
