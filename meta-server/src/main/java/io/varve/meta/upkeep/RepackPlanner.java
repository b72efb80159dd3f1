package io.varve.meta.upkeep;

import io.varve.meta.stored.Repack;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.Tier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/**
 * Decides which extents leave their chunks. A mixed chunk keeps the files of one form and gives up the rest; tiny chunks that
 * are to be converted give up all, and so merge. An extent that a clone or a snapshot shares stays, since moving it would
 * store its bytes twice.
 */
final class RepackPlanner {
    private static final long TINY_BYTES = 1 << 20;
    /** One survey holds at least so many extents in memory, and more in step with the number that there are. */
    private static final long LEAST_BUDGET = 1 << 18;

    private static final int BUDGET_DIVISOR = 16;

    private final long maxBytes;
    private final Map<SurveyedChunk, List<Piece>> pieces = new LinkedHashMap<>();
    private final Map<Policy, List<SurveyedChunk>> tiny = new TreeMap<>(Forms.SAFETY);
    private boolean partial;

    /** An extent of a present file, and the form that the file asks of it. */
    record Piece(long inode, Extent extent, Policy form, boolean movable) {}

    /** What goes into one new chunk. Each file's moves follow one another. */
    record Plan(Tier tier, List<Repack.Move> moves) {}

    /** The chunks come in another order each time, so that those with nothing movable cannot use up every budget. */
    RepackPlanner(List<SurveyedChunk> chunks, long blockSize) {
        maxBytes = Math.min(blockSize, Defragmenter.MAX_MOVE_BYTES);
        List<SurveyedChunk> candidates = new ArrayList<>();
        for (SurveyedChunk chunk : chunks) {
            if (chunk.awaitsFiles) {
                continue;
            }
            if (chunk.isMixed()) {
                candidates.add(chunk);
            } else if (isTiny(chunk)) {
                tiny.computeIfAbsent(chunk.wanted(), none -> new ArrayList<>()).add(chunk);
            }
        }
        tiny.replaceAll((form, group) -> worthMerging(group));
        tiny.values().forEach(candidates::addAll);
        long budget = Math.max(
                LEAST_BUDGET, chunks.stream().mapToLong(chunk -> chunk.extents).sum() / BUDGET_DIVISOR);
        for (SurveyedChunk chunk : candidates) {
            if (budget > 0) {
                pieces.put(chunk, new ArrayList<>());
                budget -= chunk.extents;
            } else {
                chunk.awaitsFiles = true;
                partial = true;
            }
        }
    }

    boolean hasCandidates() {
        return !pieces.isEmpty();
    }

    /** Some chunks have been left for the next survey. */
    boolean isPartial() {
        return partial;
    }

    boolean considers(SurveyedChunk chunk) {
        return pieces.containsKey(chunk);
    }

    void add(SurveyedChunk chunk, Piece piece) {
        Objects.requireNonNull(pieces.get(chunk)).add(piece);
    }

    /** To be called once every extent of the chunks that it considers has been added. */
    List<Plan> plan() {
        Map<Policy, List<Piece>> leaving = new TreeMap<>(Forms.SAFETY);
        BiConsumer<SurveyedChunk, Piece> leave = (chunk, piece) -> {
            chunk.awaitsFiles = true;
            leaving.computeIfAbsent(piece.form(), none -> new ArrayList<>()).add(piece);
        };
        pieces.forEach((chunk, all) -> {
            if (chunk.isMixed()) {
                Policy staying = stayingForm(chunk, all);
                all.stream()
                        .filter(piece -> piece.movable() && !piece.form().equals(staying))
                        .forEach(piece -> leave.accept(chunk, piece));
            }
        });
        for (List<SurveyedChunk> group : tiny.values()) {
            List<SurveyedChunk> movable = group.stream()
                    .filter(chunk ->
                            considers(chunk) && piecesOf(chunk).stream().allMatch(Piece::movable))
                    .toList();
            worthMerging(movable).forEach(chunk -> piecesOf(chunk).forEach(piece -> leave.accept(chunk, piece)));
        }
        List<Plan> plans = new ArrayList<>();
        leaving.forEach((form, all) -> divide(form, all, plans));
        return plans;
    }

    private List<Piece> piecesOf(SurveyedChunk chunk) {
        return Objects.requireNonNull(pieces.get(chunk));
    }

    /** Any two fit in one new chunk. */
    private boolean isTiny(SurveyedChunk chunk) {
        return Policies.converts(chunk.wanted())
                && chunk.live.bytes() <= Math.min(TINY_BYTES, maxBytes / 4)
                && chunk.extents <= Defragmenter.MAX_EXTENTS_PER_MOVE / 4
                && chunk.fixedForm == null
                && !chunk.live.hasShared();
    }

    /** Leaves out those that are much larger than the rest together, so that no byte is rewritten more than a few times. */
    private static List<SurveyedChunk> worthMerging(List<SurveyedChunk> group) {
        List<SurveyedChunk> sorted = group.stream()
                .sorted(Comparator.comparingLong(chunk -> chunk.live.bytes()))
                .toList();
        int count = 0;
        long smaller = 0;
        for (int i = 0; i < sorted.size(); i++) {
            long bytes = sorted.get(i).live.bytes();
            count = bytes <= 2 * smaller ? i + 1 : count;
            smaller += bytes;
        }
        return sorted.subList(0, count);
    }

    /** The safest form of those that cannot leave, or else the one with the most bytes. */
    private static Policy stayingForm(SurveyedChunk chunk, List<Piece> all) {
        Policy fixed = chunk.fixedForm;
        Map<Policy, Long> bytes = new TreeMap<>(Forms.SAFETY);
        for (Piece piece : all) {
            bytes.merge(piece.form(), piece.extent().getLength(), Long::sum);
            fixed = piece.movable() ? fixed : Forms.safer(fixed, piece.form());
        }
        return fixed != null
                ? fixed
                : Collections.max(bytes.entrySet(), Map.Entry.comparingByValue())
                        .getKey();
    }

    /** In the order in which the files were made, since those are likely to be read, and deleted, together. */
    private void divide(Policy form, List<Piece> all, List<Plan> plans) {
        all.sort(Comparator.comparingLong(Piece::inode)
                .thenComparingLong(piece -> piece.extent().getFileOffset()));
        List<Repack.Move> moves = new ArrayList<>();
        long bytes = 0;
        for (Piece piece : all) {
            long length = piece.extent().getLength();
            if (moves.isEmpty() || moves.size() == Defragmenter.MAX_EXTENTS_PER_MOVE || bytes + length > maxBytes) {
                moves = new ArrayList<>();
                bytes = 0;
                plans.add(new Plan(form.getTier(), moves));
            }
            moves.add(Repack.Move.newBuilder()
                    .setInode(piece.inode())
                    .setExtent(piece.extent())
                    .build());
            bytes += length;
        }
    }
}
