package io.varve.meta.state;

import io.varve.meta.stored.History;
import io.varve.meta.stored.Incarnation;
import io.varve.protocol.wire.HistoryMark;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/**
 * The metadata's own history, as a chain of incarnations with random ids. A chunk's id is its incarnation's and a serial
 * number, so none is reused even if the metadata is rolled back; and a chunk server that has been further along the
 * chain than the leader shows that it was.
 */
public final class Lineage {
    private final Map<Integer, Incarnation> incarnations = new LinkedHashMap<>();
    private final Map<Integer, Integer> adopted;
    private int current;
    private boolean held;

    Lineage(History history) {
        history.getIncarnationsList().forEach(incarnation -> {
            current = incarnation.getId();
            incarnations.put(current, incarnation);
        });
        held = history.getHeld();
        adopted = new TreeMap<>(history.getAdoptedMap());
    }

    public boolean has(int incarnation) {
        return incarnations.containsKey(incarnation);
    }

    public void begin(int incarnation) {
        current = incarnation;
        incarnations.putIfAbsent(
                incarnation, Incarnation.newBuilder().setId(incarnation).build());
    }

    public void countBatch() {
        incarnations.put(
                current,
                latest().toBuilder().setBatches(latest().getBatches() + 1).build());
    }

    public long issueChunkId() {
        int serial = Math.incrementExact(latest().getChunksIssued());
        incarnations.put(current, latest().toBuilder().setChunksIssued(serial).build());
        return lastChunkId();
    }

    long lastChunkId() {
        return (long) current << Integer.SIZE | latest().getChunksIssued();
    }

    boolean isIssuedAfter(long chunk, long other) {
        int own = (int) (chunk >>> Integer.SIZE);
        int others = (int) (other >>> Integer.SIZE);
        return own == others
                ? chunk > other
                : incarnations.keySet().stream().takeWhile(id -> id != own).anyMatch(id -> id == others);
    }

    /** It is time for a new incarnation. */
    public boolean isRunningOut() {
        return latest().getChunksIssued() > Integer.MAX_VALUE / 2;
    }

    public boolean hasIssued(long chunk) {
        Incarnation incarnation = incarnations.get((int) (chunk >>> Integer.SIZE));
        int highest = Math.max(
                incarnation == null ? -1 : incarnation.getChunksIssued(),
                adopted.getOrDefault((int) (chunk >>> Integer.SIZE), -1));
        return Integer.toUnsignedLong((int) chunk) <= highest;
    }

    /** Counts a chunk of a lost history as issued, so that a copy that outlives it is no sign of another rollback. */
    public void adopt(long chunk) {
        adopted.merge((int) (chunk >>> Integer.SIZE), (int) chunk, Math::max);
    }

    public boolean isFromCurrentIncarnation(long chunk) {
        return (int) (chunk >>> Integer.SIZE) == current;
    }

    public HistoryMark mark() {
        return HistoryMark.newBuilder()
                .setIncarnation(current)
                .setLogIndex(latest().getBatches())
                .build();
    }

    public boolean hasPassed(HistoryMark mark) {
        Incarnation incarnation = incarnations.get(mark.getIncarnation());
        return mark.getIncarnation() == 0 || (incarnation != null && mark.getLogIndex() <= incarnation.getBatches());
    }

    /** Whether deleting anything from chunk servers is on hold. */
    public boolean isHeld() {
        return held;
    }

    public void setHeld(boolean hold) {
        held = hold;
    }

    History save() {
        return History.newBuilder()
                .addAllIncarnations(incarnations.values())
                .setHeld(held)
                .putAllAdopted(adopted)
                .build();
    }

    private Incarnation latest() {
        return Objects.requireNonNull(incarnations.get(current), "No incarnation has begun.");
    }
}
