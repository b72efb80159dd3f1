package io.varve.meta.upkeep;

import io.varve.meta.stored.Repack;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.Tier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Decides which extents leave their chunks. A mixed chunk keeps the files of one form and gives up the rest; tiny chunks that
 * are to be converted give up all, and so merge. An extent that a clone or a snapshot shares stays, since moving it would
 * store its bytes twice.
 */
final class RepackPlanner {
    private static final long TINY_BYTES = 1 << 20;
    /** The extents that one survey hands over. */
    private static final long BUDGET = 1 << 19;

    private final long maxBytes;
    private final Map<SurveyedChunk, Map<Policy, Share>> mixed = new LinkedHashMap<>();
    private final Map<Policy, List<SurveyedChunk>> tiny = new TreeMap<>(Forms.SAFETY);
    /** The chunks that give up extents now, with the form that stays in each. No file asks for NONE. */
    private final Map<SurveyedChunk, Policy> chosen = new HashMap<>();

    private final Map<Policy, List<Repack.Move>> leaving = new TreeMap<>(Forms.SAFETY);
    private long budget = BUDGET;
    private boolean partial;

    /** What goes into one new chunk. Each file's moves follow one another. */
    record Plan(Tier tier, List<Repack.Move> moves) {}

    /** What the present files of one form have in a mixed chunk. */
    private static final class Share {
        long bytes;
        int extents;
        int movable;
    }

    /** The files are then read twice: first to {@link #weigh} their extents, and after {@link #choose} to {@link #offer} them. */
    RepackPlanner(List<SurveyedChunk> chunks, long blockSize) {
        maxBytes = Math.min(blockSize, Defragmenter.MAX_MOVE_BYTES);
        for (SurveyedChunk chunk : chunks) {
            if (chunk.awaitsFiles || !chunk.hasLooseExtents) {
                continue;
            }
            if (chunk.isMixed()) {
                mixed.put(chunk, new TreeMap<>(Forms.SAFETY));
            } else if (isTiny(chunk)) {
                tiny.computeIfAbsent(chunk.wanted(), none -> new ArrayList<>()).add(chunk);
            }
        }
    }

    boolean hasChunksToWeigh() {
        return !mixed.isEmpty();
    }

    void weigh(SurveyedChunk chunk, Extent extent, Policy form, boolean movable) {
        Map<Policy, Share> shares = mixed.get(chunk);
        if (shares != null) {
            Share share = shares.computeIfAbsent(form, none -> new Share());
            share.bytes += extent.getLength();
            share.extents++;
            share.movable += movable ? 1 : 0;
        }
    }

    /** Returns whether any extent is to leave. */
    boolean choose() {
        mixed.forEach((chunk, shares) -> {
            Policy staying = stayingForm(chunk, shares);
            shares.remove(staying);
            admit(
                    chunk,
                    staying,
                    shares.values().stream().mapToInt(share -> share.movable).sum());
        });
        tiny.values()
                .forEach(group -> worthMerging(group).forEach(chunk -> admit(chunk, Policies.NONE, chunk.extents)));
        return !chosen.isEmpty();
    }

    void offer(SurveyedChunk chunk, long inode, Extent extent, Policy form, boolean movable) {
        Policy staying = chosen.get(chunk);
        if (movable && staying != null && !staying.equals(form)) {
            leaving.computeIfAbsent(form, none -> new ArrayList<>())
                    .add(Repack.Move.newBuilder()
                            .setInode(inode)
                            .setExtent(extent)
                            .build());
        }
    }

    List<Plan> plans() {
        List<Plan> plans = new ArrayList<>();
        leaving.forEach((form, all) -> divide(form, all, plans));
        return plans;
    }

    /** Some chunks have been left for the next survey. */
    boolean isPartial() {
        return partial;
    }

    private void admit(SurveyedChunk chunk, Policy staying, int extents) {
        if (extents == 0) {
            return;
        }
        chunk.awaitsFiles = true;
        if (budget > 0) {
            budget -= extents;
            chosen.put(chunk, staying);
        } else {
            partial = true;
        }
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
    private static Policy stayingForm(SurveyedChunk chunk, Map<Policy, Share> shares) {
        Policy fixed = chunk.fixedForm;
        for (Map.Entry<Policy, Share> share : shares.entrySet()) {
            fixed = share.getValue().movable < share.getValue().extents ? Forms.safer(fixed, share.getKey()) : fixed;
        }
        return fixed != null
                ? fixed
                : Collections.max(shares.entrySet(), Comparator.comparingLong(share -> share.getValue().bytes))
                        .getKey();
    }

    /** In the order in which the files were made, since those are likely to be read, and deleted, together. */
    private void divide(Policy form, List<Repack.Move> all, List<Plan> plans) {
        all.sort(Comparator.comparingLong(Repack.Move::getInode)
                .thenComparingLong(move -> move.getExtent().getFileOffset()));
        List<Repack.Move> moves = new ArrayList<>();
        long bytes = 0;
        for (Repack.Move move : all) {
            long length = move.getExtent().getLength();
            if (moves.isEmpty() || moves.size() == Defragmenter.MAX_EXTENTS_PER_MOVE || bytes + length > maxBytes) {
                moves = new ArrayList<>();
                bytes = 0;
                plans.add(new Plan(form.getTier(), moves));
            }
            moves.add(move);
            bytes += length;
        }
    }
}
