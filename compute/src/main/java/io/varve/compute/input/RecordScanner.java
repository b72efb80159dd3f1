package io.varve.compute.input;

import io.varve.compute.sort.ByteSearch;

/**
 * Finds where CSV records end. A quote opens a quoted field only as the field's first byte, so the answer depends on
 * the separator, which a file does not declare. The scanner therefore parses with every candidate separator at once,
 * using one bit for each, and a newline ends a record only if it is outside quotes for all candidates. With no
 * candidates, every newline ends a record.
 *
 * <p>For one separator there are three states: inside quotes; where a quote would open them (at a field's start, or
 * just after a closing quote); and anywhere else. A range whose initial state is unknown is parsed from all three at
 * once, in three groups of bits. The result is its {@link #transition} function, so ranges can be scanned in parallel
 * and then chained.
 */
public final class RecordScanner {
    /** Bit N of a set of separators stands for the Nth of these. */
    static final String SEPARATORS = ",;\t|";

    static final int ANY_SEPARATOR = 0xF;

    private static final int GROUP_BITS = SEPARATORS.length();
    private static final int GROUPS = 3;
    /** Multiplying by this copies one group's bits to all three. */
    private static final int EACH_GROUP = 0x111;

    private static final int OPENS_SHIFT = GROUPS * GROUP_BITS;
    /** The state at the start of a record. */
    public static final int RECORD_START = ANY_SEPARATOR << OPENS_SHIFT;

    private static final byte[] BOM = {(byte) 0xEF, (byte) 0xBB, (byte) 0xBF};
    private static final int[] OPENS_AFTER = new int[1 << Byte.SIZE];

    static {
        for (int i = 0; i < SEPARATORS.length(); i++) {
            OPENS_AFTER[SEPARATORS.charAt(i)] = EACH_GROUP << i;
        }
        OPENS_AFTER['\n'] = ANY_SEPARATOR * EACH_GROUP;
        OPENS_AFTER['\r'] = ANY_SEPARATOR * EACH_GROUP;
    }

    private final int separators;
    private int quoted;
    private int opens;
    private int bomBytesSeen;

    private RecordScanner(int separators, int state, boolean atFileStart) {
        this.separators = separators;
        quoted = state & ((1 << OPENS_SHIFT) - 1);
        opens = state >>> OPENS_SHIFT;
        bomBytesSeen = atFileStart ? 0 : BOM.length;
    }

    static RecordScanner atFileStart(int separators) {
        return new RecordScanner(separators, RECORD_START, true);
    }

    /** The state must come from {@link #stateAfter}, or be {@link #RECORD_START}. */
    static RecordScanner inState(int separators, int state) {
        return new RecordScanner(separators, state, false);
    }

    /**
     * Starts from all three states: "a quote would open" in the first group of bits, "inside quotes" in the second,
     * "elsewhere" in the third.
     */
    static RecordScanner inAnyState(int separators, boolean atFileStart) {
        return new RecordScanner(separators, RECORD_START | (ANY_SEPARATOR << GROUP_BITS), atFileStart);
    }

    /** The state at the end of a range, given the state at its start and the range's {@link #transition}. */
    public static int stateAfter(int state, int transition) {
        int quoted = state & ANY_SEPARATOR;
        int opens = (state >>> OPENS_SHIFT) & ~quoted;
        int[] startedIn = {opens, quoted, ANY_SEPARATOR & ~opens & ~quoted};
        int after = 0;
        for (int group = 0; group < GROUPS; group++) {
            after |= (transition >>> (group * GROUP_BITS)) & (startedIn[group] | (startedIn[group] << OPENS_SHIFT));
        }
        return after;
    }

    /** For a scanner from {@link #inAnyState}: where the bytes so far lead from each state. */
    int transition() {
        return quoted | (opens << OPENS_SHIFT);
    }

    /** For a scanner from {@link #inAnyState}: whether all states have led to the same, so earlier bytes do not matter. */
    boolean hasConverged() {
        int mask = separators * EACH_GROUP;
        return (quoted & mask) == (quoted & separators) * EACH_GROUP
                && (opens & mask) == (opens & separators) * EACH_GROUP;
    }

    /** The set of separators under which the next byte is inside quotes. */
    int quoted() {
        return quoted & separators;
    }

    void pass(byte[] bytes, int from, int to) {
        int at = separators == 0 ? to : passBom(bytes, from, to);
        while (at < to) {
            int quote = ByteSearch.indexOf(bytes, at, to, (byte) '"');
            int end = quote < 0 ? to : quote;
            if (end > at) {
                opens = OPENS_AFTER[Byte.toUnsignedInt(bytes[end - 1])];
            }
            if (quote >= 0) {
                int closed = quoted;
                quoted = opens & ~closed;
                opens = closed;
            }
            at = end + 1;
        }
    }

    /**
     * Consumes bytes up to the end of the current record and returns the index after it. Returns -1, having consumed
     * all, if the record does not end.
     */
    int passRecord(byte[] bytes, int from, int to) {
        for (int at = from; at < to; ) {
            int newline = ByteSearch.indexOf(bytes, at, to, (byte) '\n');
            int end = newline < 0 ? to : newline + 1;
            pass(bytes, at, end);
            if (newline >= 0 && quoted() == 0) {
                return end;
            }
            at = end;
        }
        return -1;
    }

    /** Skips a byte order mark, so that a quote just after one opens the first field. */
    private int passBom(byte[] bytes, int from, int to) {
        int at = from;
        for (; bomBytesSeen < BOM.length && at < to; at++, bomBytesSeen++) {
            if (bytes[at] != BOM[bomBytesSeen]) {
                opens = bomBytesSeen == 0 ? opens : 0;
                bomBytesSeen = BOM.length;
                break;
            }
        }
        return at;
    }
}
