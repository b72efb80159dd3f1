package io.varve.chunk.parts;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.protocol.error.FsException;
import java.util.List;
import java.util.NavigableMap;
import java.util.Random;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ErasureCodeTest {
    /** Not a multiple of any vector's size. */
    private static final int LENGTH = 131;

    private final Random random = new Random(4);

    @Test
    void anyKPartsGiveAllTheOthersInEveryLayout() throws FsException {
        for (int data = 1; data <= 12; data++) {
            for (int parity = 1; parity <= 4; parity++) {
                ErasureCode code = new ErasureCode(data, parity);
                NavigableMap<Integer, ByteBuf> parts = encoded(code, data, parity);
                List<ByteBuf> scratch = Stream.generate(() -> Unpooled.directBuffer(LENGTH))
                        .limit(parity)
                        .toList();
                for (Set<Integer> lost : Sets.combinations(ImmutableSet.copyOf(parts.keySet()), parity)) {
                    SortedMap<Integer, ByteBuf> decoded = new TreeMap<>();
                    lost.forEach(part ->
                            decoded.put(part, scratch.get(decoded.size()).setZero(0, LENGTH)));
                    code.compute(Maps.filterKeys(parts, part -> !lost.contains(part)), decoded, LENGTH);
                    assertThat(decoded.equals(Maps.filterKeys(parts, lost::contains)))
                            .as("%d+%d without %s", data, parity, lost)
                            .isTrue();
                }
                Iterables.concat(parts.values(), scratch).forEach(ByteBuf::release);
            }
        }
    }

    /** Stored parity must decode under any later version of the library. */
    @Test
    void parityIsAsTheFormatSays() throws FsException {
        NavigableMap<Integer, ByteBuf> parts = encoded(new ErasureCode(12, 4), 12, 4);
        for (int parity = 12; parity < 16; parity++) {
            for (int at = 0; at < LENGTH; at++) {
                int sum = 0;
                for (int data = 0; data < 12; data++) {
                    sum ^= multiply(inverse(parity ^ data), parts.get(data).getUnsignedByte(at));
                }
                assertThat(parts.get(parity).getUnsignedByte(at)).isEqualTo((short) sum);
            }
        }
        parts.values().forEach(ByteBuf::release);
    }

    private NavigableMap<Integer, ByteBuf> encoded(ErasureCode code, int data, int parity) {
        NavigableMap<Integer, ByteBuf> parts = new TreeMap<>();
        for (int part = 0; part < data + parity; part++) {
            byte[] bytes = new byte[LENGTH];
            random.nextBytes(bytes);
            parts.put(part, Unpooled.directBuffer(LENGTH).writeBytes(bytes));
        }
        code.compute(parts.headMap(data), parts.tailMap(data), LENGTH);
        return parts;
    }

    private static int inverse(int value) {
        return IntStream.range(1, 256)
                .filter(other -> multiply(value, other) == 1)
                .findFirst()
                .orElseThrow();
    }

    private static int multiply(int a, int b) {
        return b == 0 ? 0 : ((b & 1) == 0 ? 0 : a) ^ multiply(a < 128 ? a << 1 : (a << 1) ^ 0x11d, b >> 1);
    }
}
