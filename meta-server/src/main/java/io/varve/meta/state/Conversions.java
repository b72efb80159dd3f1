package io.varve.meta.state;

import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Conversion;
import io.varve.protocol.wire.Part;
import io.varve.protocol.wire.Policy;
import java.util.List;
import java.util.stream.Stream;

/** What a chunk's record says about the form in which it is stored. */
public final class Conversions {
    /** Dead space is freed by converting again, once it is a twentieth of what the parts hold, so 4+2 stays within 1.6 times the data. */
    private static final int DEAD_SHARE_DIVISOR = 20;

    private static final long MIN_DEAD_BYTES = 16 << 10;

    private Conversions() {}

    public static boolean isPart(Chunk chunk) {
        return chunk.getPartOf() != 0;
    }

    public static boolean isCoded(Chunk chunk) {
        return chunk.getConversion().getPolicy().getParityParts() > 0;
    }

    /** The chunks that a conversion has made: the parts, and then the manifest. */
    public static List<Long> chunksOf(Conversion conversion) {
        return Stream.concat(
                        conversion.getPartsList().stream().map(Part::getChunk), Stream.of(conversion.getManifest()))
                .filter(id -> id != 0)
                .toList();
    }

    public static int dataParts(Conversion conversion) {
        return conversion.getPartsCount() - conversion.getPolicy().getParityParts();
    }

    /** For a converted chunk: the bytes of all its parts and their copies. */
    public static long storedBytes(Chunk chunk) {
        long bytes = chunk.getConversion().getPartsList().stream()
                .mapToLong(Part::getLength)
                .sum();
        return isCoded(chunk) ? bytes : bytes * chunk.getReplication();
    }

    /**
     * Whether a sealed chunk should be converted. Another number of copies, or another tier, is no reason.
     *
     * @param damaged some of its bytes cannot be read, so that being rid of any dead ones may mend it
     */
    public static boolean isDue(Chunk chunk, Policy wanted, long liveBytes, boolean damaged) {
        Policy now = chunk.getConversion().getPolicy();
        if (now.getDataParts() != wanted.getDataParts()
                || now.getParityParts() != wanted.getParityParts()
                || (now.getCompression() != wanted.getCompression() && !chunk.getIncompressible())) {
            return true;
        }
        long held = chunk.getConversion().getLiveBytes();
        return held - liveBytes >= (damaged ? 1 : Math.max(MIN_DEAD_BYTES, held / DEAD_SHARE_DIVISOR));
    }
}
