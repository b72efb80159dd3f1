package io.varve.client.write;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.MetaReply;

/**
 * How much a quota lets a file's writer add, as of when it got the write lease. A shell cannot see an error at close, so a
 * write whose commit would be refused must itself fail. A byte counts as added unless it is known to be there already.
 */
final class QuotaRoom {
    private static final int MAX_RANGES = 10_000;

    private final boolean limited;
    private final RangeSet<Long> filled = TreeRangeSet.create();
    private long bytesLeft;

    QuotaRoom(MetaReply grant) {
        limited = grant.hasRoom();
        bytesLeft = grant.getRoom();
        Attributes file = grant.getInodes(0);
        if (limited && file.getAllocated() == file.getSize()) {
            noteFilled(0, file.getSize());
        }
    }

    /** Returns false, having taken nothing, if there may be too little room to write [start, end). */
    boolean take(long start, long end) {
        if (!limited) {
            return true;
        }
        long added = filled.complement().subRangeSet(Range.closedOpen(start, end)).asRanges().stream()
                .mapToLong(gap -> gap.upperEndpoint() - gap.lowerEndpoint())
                .sum();
        if (added > bytesLeft) {
            return false;
        }
        bytesLeft -= added;
        if (filled.asRanges().size() > MAX_RANGES) {
            filled.clear();
        }
        noteFilled(start, end);
        return true;
    }

    void noteFilled(long start, long end) {
        filled.add(Range.closedOpen(start, end));
    }

    /** The file has changed by other means than writing, so the next write must ask again. */
    void forget() {
        filled.clear();
        bytesLeft = 0;
    }
}
