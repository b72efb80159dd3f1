package io.varve.meta.store;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class TableTest {
    @Test
    void growsUnaidedWhateverTheSizesOfItsRecords() {
        Random random = new Random(1);
        Map<Long, ByteString> model = new HashMap<>();
        try (Table table = new Table(Shard.OFF_HEAP, 64, () -> 300)) {
            for (int step = 0; step < 200_000; step++) {
                long key = random.nextInt(150_000);
                if (random.nextInt(10) == 0) {
                    table.remove(key);
                    model.remove(key);
                } else {
                    byte[] value = new byte[random.nextInt(1000) == 0 ? 70_000 : random.nextInt(120)];
                    random.nextBytes(value);
                    table.put(key, ByteString.copyFrom(value));
                    model.put(key, ByteString.copyFrom(value));
                }
            }
            assertThat(table.size()).isEqualTo(model.size());
            assertThat(LongStream.range(0, 150_000).filter(key -> !Objects.equals(table.get(key), model.get(key))))
                    .isEmpty();
        }
    }

    @Test
    void aRecordThatIsWrittenOverAndOverIsNeverSeenOldLiveOrFrozen() throws IOException {
        Random random = new Random(3);
        Map<Long, ByteString> model = new HashMap<>();
        try (Table table = new Table(Shard.OFF_HEAP, 1000, () -> 0)) {
            Runnable change = () -> {
                long key = random.nextInt(random.nextBoolean() ? 50 : 20_000);
                assertThat(table.get(key)).isEqualTo(model.get(key));
                if (random.nextInt(20) == 0) {
                    table.remove(key);
                    model.remove(key);
                } else {
                    model.put(key, ByteString.copyFromUtf8("value " + random.nextLong()));
                    table.put(key, model.get(key));
                }
            };
            for (int round = 0; round < 4; round++) {
                IntStream.range(0, 5000).forEach(step -> change.run());
                Map<Long, ByteString> unseen = new HashMap<>(model);
                try (FrozenTable frozen = table.freeze(new Object())) {
                    frozen.forEach((key, record) -> {
                        assertThat(Table.unstamp(record)).isEqualTo(unseen.remove(key));
                        change.run();
                    });
                }
                assertThat(unseen).isEmpty();
                assertThat(table.size()).isEqualTo(model.size());
            }
        }
    }

    @Test
    void noRecordIsLostWhenOneOutgrowsAFragmentedShard() {
        try (Table table = new Table(Shard.OFF_HEAP, 512, () -> 0)) {
            LongStream.range(0, 6000).forEach(key -> table.put(key, ByteString.copyFrom(new byte[550])));
            LongStream.range(0, 3000).forEach(key -> table.remove(2 * key));
            LongStream.range(0, 30).forEach(key -> table.put(2 * key + 1, ByteString.copyFrom(new byte[60_000])));

            assertThat(LongStream.range(0, 3000).filter(key -> table.get(2 * key + 1) == null))
                    .isEmpty();
            assertThat(table.size()).isEqualTo(3000);
        }
    }

    @Test
    void aShardWhoseRecordsAllFallInOneHalfSplitsAgain() {
        try (Table table = new Table(Shard.OFF_HEAP, 64, () -> 0)) {
            long[] keys = LongStream.range(0, 10_000)
                    .filter(key -> Table.prefix(key, 3) == 0)
                    .limit(600)
                    .toArray();
            Arrays.stream(keys)
                    .forEach(key -> table.put(key, ByteString.copyFrom(new byte[key % 3 == 0 ? 65_536 : 10])));
            assertThat(table.size()).isEqualTo(keys.length);
            assertThat(Arrays.stream(keys)).allMatch(key -> table.get(key).size() == (key % 3 == 0 ? 65_536 : 10));
        }
    }

    @Test
    void aFrozenViewStaysAsItWasWhileTheTableChangesAndSplits() throws IOException {
        Random random = new Random(2);
        Map<Long, ByteString> model = new HashMap<>();
        try (Table table = new Table(Shard.OFF_HEAP, 1000, () -> 0)) {
            for (long key = 0; key < 20_000; key++) {
                model.put(key, ByteString.copyFromUtf8("old " + key));
                table.put(key, model.get(key));
            }
            Map<Long, ByteString> seen = new HashMap<>();
            try (FrozenTable frozen = table.freeze(new Object())) {
                frozen.forEach((key, record) -> {
                    assertThat(seen.put(key, Table.unstamp(record))).isNull();
                    table.remove(random.nextInt(20_000));
                    for (int i = 0; i < 3; i++) {
                        table.put(random.nextInt(200_000), ByteString.copyFromUtf8("new"));
                    }
                });
            }
            assertThat(seen.equals(model)).isTrue();
        }
    }
}
