package io.varve.chunk.parts;

import com.google.common.collect.ImmutableSortedMap;
import com.google.common.collect.Maps;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Holder;
import io.varve.protocol.wire.Stripe;
import io.varve.protocol.wire.StripePart;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** Gets one range of one part of a stripe: from a copy of that part, or else by decoding the same range of K others. */
final class StripeRead {
    private static final Duration HEDGE_AFTER = Duration.ofMillis(500);
    private static final int NARROWING = 16;

    private final PartHolders holders;
    private final Stripe stripe;
    private final int wanted;
    private final long offset;
    private final int length;
    private final List<Candidate> untried = new ArrayList<>();
    private final List<Request> running = new ArrayList<>();
    private final SortedMap<Integer, ByteBuf> got = new TreeMap<>();
    private final List<FsException> failures = new ArrayList<>();

    private record Candidate(int part, Holder holder) {}

    private static final class Request {
        final Candidate from;
        final CompletableFuture<ByteBuf> bytes;
        /** It is still taken if it comes, but no longer counted on. */
        boolean late;

        Request(Candidate from, CompletableFuture<ByteBuf> bytes) {
            this.from = from;
            this.bytes = bytes;
        }
    }

    private StripeRead(PartHolders holders, Stripe stripe, int wanted, long offset, int length) {
        this.holders = holders;
        this.stripe = stripe;
        this.wanted = wanted;
        this.offset = offset;
        this.length = length;
    }

    /**
     * As {@link StoredBytes#read}. It blocks.
     *
     * @param askHoldersFirst false if the reader has just tried the part's own holders
     */
    static ByteBuf read(PartHolders holders, Stripe stripe, int part, long offset, int length, boolean askHoldersFirst)
            throws FsException {
        StripeRead whole = new StripeRead(holders, stripe, part, offset, length);
        ByteBuf bytes = whole.gather(askHoldersFirst);
        if (bytes != null) {
            return bytes;
        }
        if (length == 1 || whole.failures.stream().noneMatch(failure -> failure.code() == Code.CHUNK_DAMAGED)) {
            throw whole.verdict();
        }
        // The parts may be damaged in different places, so that enough of them are sound in each smaller range.
        int step = 1;
        while (step * NARROWING < length) {
            step *= NARROWING;
        }
        ByteBuf pieces = Transport.BUFFERS.directBuffer(length);
        try {
            for (long at = offset; at < offset + length; at = offset + pieces.writerIndex()) {
                int size = (int) Math.min(step - at % step, offset + length - at);
                ByteBuf piece = read(holders, stripe, part, at, size, true);
                pieces.writeBytes(piece);
                piece.release();
            }
            return pieces.retain();
        } finally {
            pieces.release();
        }
    }

    /** Null if too few answer. */
    private @Nullable ByteBuf gather(boolean askHoldersFirst) throws FsException {
        try {
            for (int part = 0; part < stripe.getPartsCount(); part++) {
                if (part != wanted && stripe.getParts(part).getLength() <= offset) {
                    got.put(part, Transport.BUFFERS.directBuffer(length));
                    continue;
                }
                for (Holder holder : stripe.getParts(part).getHoldersList()) {
                    if (holder.getState() != Holder.State.DOWN || holders.isLocal(holder.getServer())) {
                        untried.add(new Candidate(part, holder));
                    } else {
                        // Waiting for it would hold a thread that other reads need. A retry brings a fresh stripe.
                        failures.add(
                                FsException.of(Code.UNREACHABLE, "Too many servers with parts of the data are down."));
                    }
                }
            }
            // Ranked once, since other threads change the suspects.
            Map<Candidate, Integer> ranks = Maps.toMap(untried, candidate -> rank(candidate, askHoldersFirst));
            untried.sort(Comparator.comparing(ranks::get));
            while (!got.containsKey(wanted) && got.size() < stripe.getDataParts()) {
                while (!hasEnoughUnderWay() && !untried.isEmpty()) {
                    ask(untried.remove(0));
                }
                if (running.isEmpty()) {
                    return null;
                }
                awaitAny();
            }
            return got.containsKey(wanted) ? got.remove(wanted) : decode();
        } finally {
            got.values().forEach(ByteBuf::release);
            running.forEach(request -> request.bytes.thenAccept(ByteBuf::release));
        }
    }

    /** Lower is asked sooner. A damaged copy is mostly sound, and reading it saves reading K others. */
    private int rank(Candidate candidate, boolean askHoldersFirst) {
        Holder holder = candidate.holder();
        boolean local = holders.isLocal(holder.getServer());
        if (!local && holders.isSuspect(holder.getServer())) {
            return 20;
        }
        int doubt = (holder.getState() == Holder.State.DAMAGED ? 2 : 0) + (local ? 0 : 1);
        return doubt + (candidate.part() != wanted ? 5 : askHoldersFirst || local ? 0 : 10);
    }

    private boolean hasEnoughUnderWay() {
        Set<Integer> parts = new HashSet<>(got.keySet());
        running.stream().filter(request -> !request.late).forEach(request -> parts.add(request.from.part()));
        return parts.contains(wanted) || parts.size() >= stripe.getDataParts();
    }

    private void ask(Candidate candidate) {
        StripePart part = stripe.getParts(candidate.part());
        if (!got.containsKey(candidate.part())) {
            int held = (int) Math.min(length, part.getLength() - offset);
            running.add(new Request(
                    candidate, holders.read(candidate.holder().getServer(), part.getChunk(), offset, held)));
        }
    }

    private void awaitAny() throws FsException {
        CompletableFuture<Boolean> inTime = new CompletableFuture<>();
        running.forEach(request -> request.bytes.whenComplete((bytes, failure) -> inTime.complete(true)));
        Future<?> timer = holders.environment().schedule(HEDGE_AFTER, () -> inTime.complete(false));
        holders.environment().yieldUntil(inTime::isDone);
        boolean answered = Waits.await(inTime);
        timer.cancel(false);
        for (Request request : List.copyOf(running)) {
            if (request.bytes.isDone()) {
                running.remove(request);
                take(request);
            } else if (!answered) {
                request.late = true;
                holders.suspect(request.from.holder().getServer());
            }
        }
    }

    private void take(Request request) {
        try {
            ByteBuf other = got.put(request.from.part(), Waits.await(request.bytes));
            if (other != null) {
                other.release();
            }
        } catch (FsException e) {
            failures.add(e);
            if (e.code() == Code.UNREACHABLE) {
                holders.suspect(request.from.holder().getServer());
            }
        }
    }

    private ByteBuf decode() throws FsException {
        ErasureCode code = new ErasureCode(stripe.getDataParts(), stripe.getPartsCount() - stripe.getDataParts());
        while (got.size() > stripe.getDataParts()) {
            Objects.requireNonNull(got.remove(got.lastKey())).release();
        }
        got.replaceAll((part, bytes) -> padded(bytes));
        ByteBuf decoded = Transport.BUFFERS.directBuffer(length);
        code.compute(got, ImmutableSortedMap.of(wanted, decoded), length);
        return decoded;
    }

    /** A part counts as zeros past its end. */
    private ByteBuf padded(ByteBuf bytes) {
        if (bytes.readableBytes() == length) {
            return bytes;
        }
        ByteBuf padded = Transport.BUFFERS.directBuffer(length).writeBytes(bytes);
        bytes.release();
        return padded.writeZero(length - padded.writerIndex());
    }

    /** A server that could not be asked may yet have what is missing, so its failure is the one to report. */
    private FsException verdict() {
        return failures.stream()
                .filter(failure -> failure.code() != Code.CHUNK_DAMAGED && failure.code() != Code.CHUNK_ABSENT)
                .findFirst()
                .orElseGet(() -> FsException.of(
                        failures.stream().anyMatch(failure -> failure.code() == Code.CHUNK_DAMAGED)
                                ? Code.CHUNK_DAMAGED
                                : Code.CHUNK_ABSENT,
                        "Byte %d of part %016x is lost, with too many other parts to reconstruct it.",
                        offset,
                        stripe.getParts(wanted).getChunk()));
    }
}
