package io.varve.meta.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.protocol.daemon.Environment;
import io.varve.protocol.wire.Leadership;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class DigestCheckTest {
    private static final long INDEX = 40;

    private final Map<String, Long> others = new HashMap<>();
    private final List<String> verdicts = new ArrayList<>();
    private final DigestCheck check = new DigestCheck(
            Environment.SYSTEM,
            () -> List.of("self", "a", "b"),
            this::probe,
            reason -> verdicts.add(reason.getMessage()));

    @Test
    void aMemberThatTheMajorityContradictsStops() {
        compare(1, Map.of("a", 2L, "b", 2L));

        assertThat(verdicts).singleElement().asString().contains("differs from that of the majority at entry 40");
    }

    @Test
    void theMajorityGoesOn() {
        compare(1, Map.of("a", 1L, "b", 2L));

        assertThat(verdicts).isEmpty();
        assertThat(check.problem()).isEmpty();
    }

    @Test
    void oneAgainstOneIsReportedAndStopsNobody() {
        compare(1, Map.of("a", 2L));

        assertThat(verdicts).isEmpty();
        assertThat(check.problem().orElseThrow()).contains("no majority agrees");
    }

    private void compare(long own, Map<String, Long> ofOthers) {
        others.putAll(ofOthers);
        others.put("self", own);
        check.add(INDEX, own);
        check.tick();
    }

    private CompletableFuture<Leadership> probe(String address) {
        return others.containsKey(address)
                ? CompletableFuture.completedFuture(Leadership.newBuilder()
                        .putDigests(INDEX, others.get(address))
                        .build())
                : CompletableFuture.failedFuture(new IOException("It is down."));
    }
}
