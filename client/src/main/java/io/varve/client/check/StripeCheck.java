package io.varve.client.check;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.RangeSet;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.Holder;
import io.varve.protocol.wire.LocatedExtent;
import io.varve.protocol.wire.Stripe;
import io.varve.protocol.wire.StripePart;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Judges an extent of a converted chunk by all of the chunk's parts. Many files can share those, so each is verified once. */
final class StripeCheck {
    private static final int REMEMBERED_COPIES = 100_000;

    private final VarveClient client;
    private final boolean verify;
    private final Cache<Copy, CompletableFuture<Damage>> checks =
            CacheBuilder.newBuilder().maximumSize(REMEMBERED_COPIES).build();

    private record Copy(long server, long part) {}

    StripeCheck(VarveClient client, boolean verify) {
        this.client = client;
        this.verify = verify;
    }

    /** Empty if the caller can look again, and the layout may be out of date. */
    Optional<Finding> of(VarveFile file, Stripe stripe, LocatedExtent extent, boolean canLookAgain) throws FsException {
        Map<Copy, CompletableFuture<Damage>> answers = new HashMap<>();
        for (StripePart part : stripe.getPartsList()) {
            for (Holder holder : part.getHoldersList()) {
                Copy copy = new Copy(holder.getServer().getId(), part.getChunk());
                if (holder.getState() == Holder.State.SOUND && !verify) {
                    answers.put(copy, CompletableFuture.completedFuture(Damage.getDefaultInstance()));
                } else if (holder.getState() != Holder.State.DOWN) {
                    answers.put(
                            copy,
                            checks.asMap()
                                    .computeIfAbsent(
                                            copy, absent -> client.verify(holder.getServer(), extent, stripe, part)));
                }
            }
        }
        ListMultimap<Long, ImmutableRangeSet<Long>> badByPart = ArrayListMultimap.create();
        for (Map.Entry<Copy, CompletableFuture<Damage>> answer : answers.entrySet()) {
            try {
                badByPart.put(
                        answer.getKey().part(),
                        Ranges.fromWire(Waits.await(answer.getValue()).getBadList()));
            } catch (FsException e) {
                checks.invalidate(answer.getKey());
                if (e.code() == Code.EINTR) {
                    throw e;
                }
                if (canLookAgain && FileCheck.MAYBE_OUTDATED.contains(e.code())) {
                    return Optional.empty();
                }
            }
        }
        return Optional.of(judge(file, stripe, extent, badByPart));
    }

    /** @param badByPart what each copy that answered lacks */
    private Finding judge(
            VarveFile file,
            Stripe stripe,
            LocatedExtent extent,
            ListMultimap<Long, ImmutableRangeSet<Long>> badByPart) {
        ChunkToken token = extent.getToken();
        StripePart own = stripe.getPartsList().stream()
                .filter(part -> part.getChunk() == token.getChunk())
                .findAny()
                .orElseThrow();
        // Only the servers know where in a packed part the extent lies.
        ImmutableRangeSet<Long> range = token.getPacked()
                ? Ranges.between(0, own.getLength())
                : Ranges.between(token.getStart(), token.getEnd());
        Function<StripePart, RangeSet<Long>> lacks = part -> badByPart.get(part.getChunk()).stream()
                .reduce(range.intersection(Ranges.between(0, part.getLength())), ImmutableRangeSet::intersection);
        int parity = stripe.getPartsCount() - stripe.getDataParts();
        List<RangeSet<Long>> lacked = stripe.getPartsList().stream().map(lacks).toList();
        RangeSet<Long> lost = Ranges.inAtLeast(parity + 1, lacked).intersection(lacks.apply(own));
        boolean isLost = !lost.isEmpty();
        // Where a packed part is mostly lost its servers are likely to be down, and a read would wait for them. Even a
        // sound one lacks the bytes of a file that was deleted after the backup from which the metadata was restored.
        if (token.getPacked() && (isLost ? Ranges.bytes(lost) <= own.getLength() / 2 : verify)) {
            isLost = !canRead(file, extent);
        }
        List<RangeSet<Long>> counted = parity > 0 ? lacked : List.copyOf(badByPart.get(own.getChunk()));
        int good = counted.size() - FileCheck.mostBadAtOneByte(counted);
        if (parity > 0) {
            // Parts that share a host are lost together.
            good = (int) Math.min(
                    good,
                    stripe.getPartsList().stream()
                            .flatMap(part -> part.getHoldersList().stream())
                            .filter(holder -> holder.getState() != Holder.State.DOWN)
                            .map(holder -> holder.getServer().getHost())
                            .distinct()
                            .count());
        }
        int wanted = parity > 0 ? stripe.getPartsCount() : extent.getWantedCopies();
        if (!isLost && good >= wanted) {
            return Finding.WHOLE;
        }
        return new Finding(isLost ? Finding.Kind.LOST : Finding.Kind.AT_RISK, good, wanted, parity);
    }

    private static boolean canRead(VarveFile file, LocatedExtent extent) {
        long end = extent.getFileOffset()
                + extent.getToken().getEnd()
                - extent.getToken().getStart();
        ByteBuffer bytes = ByteBuffer.allocate((int) Math.min(Checksums.MAX_FRAME_BYTES, end - extent.getFileOffset()));
        try {
            for (long at = extent.getFileOffset(); at < end; at += bytes.capacity()) {
                file.read(at, bytes.clear().limit((int) Math.min(bytes.capacity(), end - at)));
            }
            return true;
        } catch (FsException e) {
            return false;
        }
    }
}
