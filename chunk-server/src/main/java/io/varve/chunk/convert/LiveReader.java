package io.varve.chunk.convert;

import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Range;
import io.netty.buffer.ByteBuf;
import io.varve.chunk.upkeep.SourceReader;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.ConvertChunk;
import io.varve.protocol.wire.Source;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** Reads the live bytes of the chunk that is being converted, verified, from whatever form it has now. */
final class LiveReader {
    final LiveRanges live;
    private final SourceReader reader;
    private final NavigableMap<Long, Source> sources = new TreeMap<>();

    LiveReader(ConvertChunk order, SourceReader reader) throws FsException {
        live = new LiveRanges(order.getLiveList());
        this.reader = reader;
        order.getSourcesList().forEach(source -> sources.put(source.getChunkOffset(), source));
    }

    /** Appends the bytes at these positions to the buffer. RANGE_GONE if some have died since the survey, and been freed. */
    void read(long position, int length, ByteBuf out) throws FsException {
        Deque<Range<Long>> wanted = new ArrayDeque<>(live.between(position, position + length));
        while (!wanted.isEmpty()) {
            long start = wanted.element().lowerEndpoint();
            Map.Entry<Long, Source> holding = sources.floorEntry(start);
            if (holding == null || start >= endOf(holding.getValue())) {
                throw gone(start);
            }
            Source source = holding.getValue();
            List<Range<Long>> run = takeUpTo(Math.min(endOf(source), start + Checksums.MAX_FRAME_BYTES), wanted);
            int mark = out.writerIndex();
            try {
                readRun(source, run, out);
            } catch (FsException e) {
                if (run.size() == 1 || e.code() == Code.NOT_LEADER || e.code() == Code.RANGE_GONE) {
                    throw e;
                }
                // What could not be read may lie between the live ranges.
                out.writerIndex(mark);
                for (Range<Long> range : run) {
                    readRun(source, List.of(range), out);
                }
            }
        }
    }

    private static List<Range<Long>> takeUpTo(long limit, Deque<Range<Long>> ranges) {
        List<Range<Long>> taken = new ArrayList<>();
        while (!ranges.isEmpty() && ranges.element().lowerEndpoint() < limit) {
            Range<Long> range = ranges.remove();
            taken.add(Range.closedOpen(range.lowerEndpoint(), Math.min(limit, range.upperEndpoint())));
            if (range.upperEndpoint() > limit) {
                ranges.addFirst(Range.closedOpen(limit, range.upperEndpoint()));
            }
        }
        return taken;
    }

    /** One read serves many small ranges, dead bytes and all. */
    private void readRun(Source source, List<Range<Long>> run, ByteBuf out) throws FsException {
        ImmutableRangeSet<Long> ranges = ImmutableRangeSet.unionOf(run);
        long shift = source.getChunkOffset() - source.getToken().getStart();
        Range<Long> span = ranges.span();
        long expectedEnd = out.writerIndex() + Ranges.bytes(ranges);
        reader.read(
                source.getToken(),
                Range.closedOpen(span.lowerEndpoint() - shift, span.upperEndpoint() - shift),
                reader.ownFirst(source),
                true,
                (offset, bytes, checksums) -> {
                    long start = offset + shift;
                    for (Range<Long> range : ranges.subRangeSet(Range.closedOpen(start, start + bytes.readableBytes()))
                            .asRanges()) {
                        out.writeBytes(bytes, (int) (range.lowerEndpoint() - start), (int)
                                (range.upperEndpoint() - range.lowerEndpoint()));
                    }
                });
        if (out.writerIndex() != expectedEnd) {
            throw gone(span.lowerEndpoint());
        }
    }

    private static long endOf(Source source) {
        return source.getChunkOffset()
                + source.getToken().getEnd()
                - source.getToken().getStart();
    }

    private static FsException gone(long offset) {
        return FsException.of(Code.RANGE_GONE, "Bytes to be converted, from %d on, have been reclaimed.", offset);
    }
}
