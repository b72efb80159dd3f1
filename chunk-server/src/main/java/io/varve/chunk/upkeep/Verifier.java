package io.varve.chunk.upkeep;

import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.PageCache;
import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.NewFrame;
import io.varve.chunk.format.RangeReader;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.OpenCopy;
import io.varve.chunk.store.StoredCopy;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.Piece;
import io.varve.protocol.wire.ReadReply;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Checks what is on the disk against its checksums, finds which bytes are bad, and reports a copy that has any. */
public final class Verifier {
    private static final Sink DISCARD = (offset, frames) -> {};

    private final ChunkStore store;
    private final Meter verifiedBytes;

    /** Takes whole, consecutive blocks with their stored checksums, whether they match or not. */
    @FunctionalInterface
    interface Sink {
        void accept(long offset, List<NewFrame> frames) throws FsException;
    }

    public Verifier(ChunkStore store, MetricRegistry metrics) {
        this.store = store;
        verifiedBytes = metrics.meter("chunk.verified_bytes");
    }

    public static boolean isSound(Damage damage) {
        return damage.getBadCount() == 0 && !damage.getFlawed();
    }

    public static void requireSound(long chunk, Damage damage) throws FsException {
        if (!isSound(damage)) {
            throw describe(chunk, damage);
        }
    }

    /** Checks a range for a client. One that has been reclaimed is no fault of the copy's, and is not reported. */
    public Damage check(long chunk, long from, long to) throws FsException {
        try {
            store.noticeIfVanished(store.catalog().require(chunk));
            return store.read(chunk, open -> {
                if (open.copy().isPoisoned()) {
                    throw FsException.of(Code.CHUNK_DAMAGED, "A sync of the copy of chunk %016x has failed.", chunk);
                }
                Damage damage = scan(open, from, to, Throttle.UNLIMITED);
                StoredCopy copy = open.copy();
                if ((!isSound(damage) && copy.isNews(damage)) || hasRecovered(copy, from, to, damage)) {
                    store.reports().damaged(copy, describe(chunk, damage));
                }
                if (isSound(damage) && !held(open.file(), from, to).enclosesAll(Ranges.between(from, to))) {
                    throw FsException.of(
                            Code.RANGE_GONE, "Part of that range of chunk %016x has been reclaimed.", chunk);
                }
                return damage;
            });
        } catch (FsException e) {
            if (e.code() == Code.CHUNK_ABSENT) {
                store.reports().missed(chunk);
            }
            throw e;
        }
    }

    public void verify(long chunk, long length, Throttle throttle) throws FsException {
        requireSound(chunk, examine(chunk, length, throttle));
    }

    /** As {@link #verify}, for a part that must have this checksum. */
    public void verifyPart(long chunk, long length, int checksum, Throttle throttle) throws FsException {
        PartChecksum found = new PartChecksum();
        requireSound(chunk, examine(chunk, length, throttle, found));
        found.require(chunk, checksum);
    }

    /** Checks a whole copy, past the caches. In one that is not sealed, what follows the length may be torn. */
    public Damage examine(long chunk, long length, Throttle throttle) throws FsException {
        return examine(chunk, length, throttle, DISCARD);
    }

    private Damage examine(long chunk, long length, Throttle throttle, Sink sink) throws FsException {
        StoredCopy current = store.catalog().require(chunk);
        PageCache.evict(current.path());
        store.reload(current);
        boolean sealed = current.isSealed();
        return store.read(chunk, open -> {
            ChunkFile file = open.file();
            StoredCopy copy = open.copy();
            Damage found = scan(open, 0, sealed ? Math.max(length, file.length()) : length, throttle, sink);
            boolean unsound =
                    copy.isPoisoned() || (file.isFlawed() && length > 0) || (sealed && !file.headersMatchIndex());
            // Sealing and trimming leave a damaged copy as it is, so only a new one gets it to the right length.
            boolean unfinished = copy.sealedLength() != length && (!isSound(found) || (!sealed && copy.isDamaged()));
            Damage damage = found.toBuilder()
                    .setFlawed(found.getFlawed() || unsound || unfinished)
                    .build();
            if (!isSound(damage)) {
                store.reports().examined(copy, damage, describe(chunk, damage));
            } else if (sealed) {
                store.passedCheck(copy);
            }
            return damage;
        });
    }

    /** Finds the damage in the range [from, to), and reports nothing. */
    Damage scan(OpenCopy open, long from, long to, Throttle throttle) throws FsException {
        return scan(open, from, to, throttle, DISCARD);
    }

    private Damage scan(OpenCopy open, long from, long to, Throttle throttle, Sink sink) throws FsException {
        RangeSet<Long> bad = open.file().missing(from, to);
        boolean framesLost = !bad.isEmpty();
        Damage inBlocks = read(open, held(open.file(), from, to), throttle, sink);
        bad.addAll(Ranges.fromWire(inBlocks.getBadList()).intersection(Ranges.between(from, to)));
        return Damage.newBuilder()
                .addAllBad(Ranges.toWire(bad))
                .setFlawed(framesLost || inBlocks.getFlawed())
                .build();
    }

    /**
     * Passes on the blocks in these ranges, which hold nothing reclaimed, and returns those that are bad. If the disk cannot
     * give one, the sink misses it and the result is flawed.
     */
    Damage read(OpenCopy open, RangeSet<Long> ranges, Throttle throttle, Sink sink) throws FsException {
        RangeSet<Long> bad = TreeRangeSet.create();
        long blockByBlockTo = 0;
        for (Range<Long> range : ranges.asRanges()) {
            for (long at = range.lowerEndpoint(); at < range.upperEndpoint(); ) {
                int length =
                        at < blockByBlockTo ? 1 : (int) Math.min(Checksums.MAX_FRAME_BYTES, range.upperEndpoint() - at);
                throttle.step(length);
                Reply<ReadReply> reply = readOrNull(open, at, length);
                if (reply != null) {
                    at = take(reply, bad, sink);
                } else if (at >= blockByBlockTo) {
                    requireWorking(open.copy().disk());
                    blockByBlockTo = at + length;
                } else {
                    Range<Long> block = open.file()
                            .blocksHolding(Ranges.between(at, at + 1))
                            .span();
                    bad.add(block);
                    at = block.upperEndpoint();
                }
            }
        }
        return Damage.newBuilder()
                .addAllBad(Ranges.toWire(bad))
                .setFlawed(blockByBlockTo > 0)
                .build();
    }

    /** The leader hears of this as of new damage, and so examines the copy again. */
    private static boolean hasRecovered(StoredCopy copy, long from, long to, Damage found) {
        Damage known = copy.knownDamage();
        return known != null
                && !Ranges.fromWire(found.getBadList())
                        .enclosesAll(Ranges.fromWire(known.getBadList()).intersection(Ranges.between(from, to)));
    }

    private static @Nullable Reply<ReadReply> readOrNull(OpenCopy open, long offset, int length) throws FsException {
        try {
            return new RangeReader(open.file(), offset, length, false).toBuffer();
        } catch (FsException e) {
            if (e.code() != Code.CHUNK_DAMAGED) {
                throw e;
            }
            return null;
        }
    }

    /** What a failed disk cannot give is unknown rather than bad: the disk may come back. */
    private static void requireWorking(Disk disk) throws FsException {
        disk.probe();
        if (!disk.isInService()) {
            throw FsException.of(Code.EIO, "%s", disk.failure().join());
        }
    }

    /** Releases the reply, and returns the offset at which it ends. */
    private long take(Reply<ReadReply> reply, RangeSet<Long> bad, Sink sink) throws FsException {
        try {
            List<NewFrame> frames = new ArrayList<>();
            int index = 0;
            for (Piece piece : reply.header().getPiecesList()) {
                List<Integer> actual = Checksums.of(reply.payload(), index, piece.getLength());
                for (int block = 0; block < actual.size(); block++) {
                    if (actual.get(block) != piece.getChecksums(block)) {
                        long start = piece.getOffset() + (long) block * Checksums.BLOCK_BYTES;
                        long end = Math.min(start + Checksums.BLOCK_BYTES, piece.getOffset() + piece.getLength());
                        bad.add(Range.closedOpen(start, end));
                    }
                }
                frames.add(NewFrame.of(reply.payload(), index, piece.getLength(), piece.getChecksumsList()));
                index += piece.getLength();
            }
            long start = reply.header().getPieces(0).getOffset();
            sink.accept(start, frames);
            verifiedBytes.mark(index);
            return start + index;
        } finally {
            reply.payload().release();
        }
    }

    /** The parts of the range that have frames and have not been reclaimed. */
    private static RangeSet<Long> held(ChunkFile file, long from, long to) throws FsException {
        RangeSet<Long> framed = Ranges.between(from, to).difference(file.missing(from, to));
        return ImmutableRangeSet.copyOf(file.blocksHolding(framed)).intersection(framed);
    }

    private static FsException describe(long chunk, Damage damage) {
        String cause = damage.getBadCount() == 0
                ? "its headers, its index or its disk cannot be trusted"
                : "%d bytes are bad, the first at %d"
                        .formatted(
                                Ranges.bytes(Ranges.fromWire(damage.getBadList())),
                                damage.getBad(0).getOffset());
        return FsException.of(Code.CHUNK_DAMAGED, "The copy of chunk %016x is damaged: %s.", chunk, cause);
    }
}
