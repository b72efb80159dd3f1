package io.varve.meta.upkeep;

import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.meta.state.ChunkTable;
import io.varve.meta.state.Conversions;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Conversion;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.wire.Holder;
import io.varve.protocol.wire.Part;
import io.varve.protocol.wire.Stripe;
import io.varve.protocol.wire.StripePart;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A converted chunk's parts as the metadata has them now, data first. */
record Parts(long chunk, Conversion conversion, List<Member> members) {
    record Member(Part part, Chunk stored) {
        long id() {
            return part.getChunk();
        }
    }

    /** The bytes [start, end) of the converted chunk, which lie in one part. */
    record Slice(Member member, long start, long end) {}

    static Parts of(ChunkTable chunks, long id, Chunk converted) {
        return new Parts(
                id,
                converted.getConversion(),
                converted.getConversion().getPartsList().stream()
                        .map(part -> new Member(
                                part, Objects.requireNonNull(chunks.find(part.getChunk()), "A part is missing.")))
                        .toList());
    }

    /** The parts of which this chunk is one. Null if it is no part, as also in the midst of a swap. */
    static @Nullable Parts including(ChunkTable chunks, long id, Chunk chunk) {
        Chunk whole = Conversions.isPart(chunk) ? chunks.find(chunk.getPartOf()) : null;
        return whole != null && whole.getConversion().getPartsList().stream().anyMatch(part -> part.getChunk() == id)
                ? of(chunks, chunk.getPartOf(), whole)
                : null;
    }

    /** The bytes of the converted chunk that these bytes of a part may hold. Only a packed part's table could say more. */
    static RangeSet<Long> inChunk(Part part, RangeSet<Long> bytes) {
        RangeSet<Long> shifted = TreeRangeSet.create();
        bytes.asRanges()
                .forEach(range -> shifted.addAll(
                        part.getPacked()
                                ? Ranges.between(part.getStart(), part.getEnd())
                                : Ranges.between(
                                        part.getStart() + range.lowerEndpoint(),
                                        Math.min(part.getEnd(), part.getStart() + range.upperEndpoint()))));
        return shifted;
    }

    int parity() {
        return conversion.getPolicy().getParityParts();
    }

    int data() {
        return Conversions.dataParts(conversion);
    }

    Member member(long id) {
        return members.stream().filter(member -> member.id() == id).findAny().orElseThrow();
    }

    List<Member> others(long id) {
        return members.stream().filter(member -> member.id() != id).toList();
    }

    /** In order. Only dead bytes lie outside every part. */
    List<Slice> slices(long start, long end) {
        return members.stream()
                .map(member -> new Slice(
                        member,
                        Math.max(start, member.part().getStart()),
                        Math.min(end, member.part().getEnd())))
                .filter(slice -> slice.start() < slice.end())
                .toList();
    }

    /**
     * Of the bytes that a part lacks, those that the others cannot restore. A part counts as zeros past its end, so it
     * lacks nothing there.
     */
    ImmutableRangeSet<Long> beyondRepair(
            long id, ImmutableRangeSet<Long> lacked, Function<Member, ImmutableRangeSet<Long>> lacks) {
        return lacked.isEmpty() || parity() == 0
                ? lacked
                : lacked.intersection(Ranges.inAtLeast(
                        parity(), others(id).stream().map(lacks).toList()));
    }

    /** The servers that hold the other parts, or will when they are back. */
    List<ServerDescriptor> neighbours(long id, ServerRegistry registry) {
        return others(id).stream()
                .flatMap(member -> registry.holders(member.stored()).stream())
                .filter(server -> !server.isLeaving() && (server.isUp() || !server.overdue))
                .toList();
    }

    Stripe toWire(LeaderContext context, ServerRegistry registry) {
        Stripe.Builder stripe = Stripe.newBuilder().setDataParts(data());
        for (Member member : members) {
            StripePart.Builder part = stripe.addPartsBuilder()
                    .setChunk(member.id())
                    .setLength(member.part().getLength());
            for (ServerDescriptor server : registry.holders(member.stored())) {
                // One that came back with empty disks will never answer, so no reader should wait for it.
                if (!server.superseded) {
                    part.addHoldersBuilder().setServer(server.info).setState(stateOf(member, server));
                }
            }
        }
        return context.state().trust.tokenSigner().signed(stripe);
    }

    private static Holder.State stateOf(Member member, ServerDescriptor server) {
        if (!server.isUp()) {
            return Holder.State.DOWN;
        }
        return member.stored().getDamagedList().contains(server.id) ? Holder.State.DAMAGED : Holder.State.SOUND;
    }
}
