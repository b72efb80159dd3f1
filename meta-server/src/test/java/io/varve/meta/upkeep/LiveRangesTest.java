package io.varve.meta.upkeep;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.protocol.chunk.Ranges;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class LiveRangesTest {
    @Property(tries = 200, seed = "1")
    void itAgreesWithCountingEveryByte(@ForAll long seed) {
        Random random = new Random(seed);
        int[] uses = new int[512];
        LiveRanges live = new LiveRanges();
        for (int left = 1 + random.nextInt(60); left > 0; left--) {
            int start = random.nextInt(480);
            int end = start + 1 + random.nextInt(12);
            live.add(start, end);
            IntStream.range(start, end).forEach(at -> uses[at]++);
        }
        RangeSet<Long> covered = TreeRangeSet.create();
        RangeSet<Long> grains = TreeRangeSet.create();
        for (int at = 0; at < uses.length; at++) {
            if (uses[at] > 0) {
                covered.addAll(Ranges.between(at, at + 1));
                grains.addAll(Ranges.between(at / 8 * 8L, at / 8 * 8L + 8));
            }
        }
        assertThat(live.toWire()).isEqualTo(Ranges.toWire(covered));
        assertThat(live.bytes()).isEqualTo(Ranges.bytes(covered));
        assertThat(live.widenedTo(8).toWire()).isEqualTo(Ranges.toWire(grains));
        for (int at = 0; at < 500; at++) {
            assertThat(live.isShared(at, at + 3)).isEqualTo(uses[at] > 1 || uses[at + 1] > 1 || uses[at + 2] > 1);
        }
    }
}
