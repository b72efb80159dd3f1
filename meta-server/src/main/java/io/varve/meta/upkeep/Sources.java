package io.varve.meta.upkeep;

import io.varve.meta.stored.Chunk;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Source;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Tells a chunk server where to read ranges of chunks, converted or not. It serves one order. */
final class Sources {
    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Map<Long, Copies> copies = new HashMap<>();

    Sources(LeaderContext context, ServerRegistry registry) {
        this.context = context;
        this.registry = registry;
    }

    /** Back to back, they hold the bytes [start, end), which are live. */
    List<Source> of(long id, long start, long end) throws FsException {
        Chunk chunk = Objects.requireNonNull(context.state().chunks.find(id), "A chunk is missing.");
        if (!chunk.hasConversion()) {
            return List.of(copiesOf(id, chunk).asSource(context.readToken(id, start, end)));
        }
        Parts parts = Parts.of(context.state().chunks, id, chunk);
        List<Parts.Slice> slices = parts.slices(start, end);
        if (slices.stream().mapToLong(slice -> slice.end() - slice.start()).sum() != end - start) {
            throw FsException.of(
                    Code.RANGE_GONE, "Bytes of chunk %016x were freed after this metadata was backed up.", id);
        }
        return slices.stream().map(slice -> of(parts, slice)).toList();
    }

    /** All that the chunk holds. */
    List<Source> whole(long id, Chunk chunk) {
        if (!chunk.hasConversion()) {
            return List.of(copiesOf(id, chunk).asSource(context.readToken(id, 0, chunk.getLength())));
        }
        Parts parts = Parts.of(context.state().chunks, id, chunk);
        return parts.slices(0, chunk.getLength()).stream()
                .map(slice -> of(parts, slice))
                .toList();
    }

    private Source of(Parts parts, Parts.Slice slice) {
        Parts.Member member = slice.member();
        ChunkToken.Builder token = context.readToken(member.part(), slice.start(), slice.end()).toBuilder();
        if (parts.parity() > 0 || token.getPacked()) {
            token.setStripe(parts.toWire(context, registry));
        }
        return copiesOf(member.id(), member.stored()).asSource(token.build()).toBuilder()
                .setChunkOffset(slice.start())
                .build();
    }

    private Copies copiesOf(long id, Chunk chunk) {
        return copies.computeIfAbsent(id, absent -> Copies.of(id, chunk, registry));
    }
}
