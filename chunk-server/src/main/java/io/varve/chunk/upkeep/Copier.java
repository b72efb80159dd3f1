package io.varve.chunk.upkeep;

import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.netty.buffer.ByteBuf;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.format.NewFrame;
import io.varve.chunk.parts.PartReads;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.CopyChanges;
import io.varve.chunk.store.Draft;
import io.varve.chunk.store.LeaderSession;
import io.varve.chunk.store.OpenCopy;
import io.varve.chunk.store.StoredCopy;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.AssembleCopy;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.FetchCopy;
import io.varve.protocol.wire.MoveCopy;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.Source;
import io.varve.protocol.wire.Tier;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Makes sealed copies from what other servers, or this one, already hold. */
public final class Copier {
    private final ChunkStore store;
    private final CopyChanges changes;
    private final Verifier verifier;
    private final Function<Throttle, SourceReader> readers;
    private final Meter fetchedBytes;
    private final Meter rebuiltBytes;
    private final Meter assembledBytes;

    public Copier(
            ChunkStore store,
            CopyChanges changes,
            Verifier verifier,
            Function<Throttle, SourceReader> readers,
            MetricRegistry metrics) {
        this.store = store;
        this.changes = changes;
        this.verifier = verifier;
        this.readers = readers;
        fetchedBytes = metrics.meter("chunk.fetched_bytes");
        rebuiltBytes = metrics.meter("chunk.rebuilt_bytes");
        assembledBytes = metrics.meter("chunk.assembled_bytes");
    }

    /** Fails unless it gets every byte that the order does not call lost. Returns what the new copy lacks. */
    public Damage fetch(LeaderSession session, FetchCopy order, Throttle throttle) throws FsException {
        Source source = order.getSource();
        ChunkToken token = source.getToken();
        if (token.getChunk() <= 0 || token.getStart() != 0 || token.getEnd() < 0) {
            throw FsException.of(Code.EINVAL, "A fetch needs a token for the whole of chunk %016x.", token.getChunk());
        }
        mergeSpares(session, token.getChunk(), throttle);
        ImmutableRangeSet<Long> whole = Ranges.between(0, token.getEnd());
        RangeSet<Long> lost =
                lackedHereToo(token.getChunk(), whole.intersection(Ranges.fromWire(order.getLostList())), throttle);
        Integer checksum = order.hasChecksum() && lost.isEmpty() ? order.getChecksum() : null;
        Damage damage = rewrite(session, source, lost, readers.apply(throttle), order.getTier(), checksum);
        if (PartReads.needsDecoding(token)) {
            rebuiltBytes.mark(token.getEnd());
        }
        return damage;
    }

    /** Returns the tier that the copy then lies on. Damage that it comes upon is reported, and repair takes over. */
    public Tier move(LeaderSession session, MoveCopy order, Throttle throttle) throws FsException {
        StoredCopy old = store.catalog().require(order.getChunk());
        Disk target = old.disk().tier() == order.getTier() || old.isDamaged() || !old.isSealed()
                ? null
                : store.disks().chooseWithin(order.getTier(), old.fileBytes());
        if (target == null) {
            return old.disk().tier();
        }
        long length = old.sealedLength();
        ChunkToken token =
                ChunkToken.newBuilder().setChunk(old.chunk()).setEnd(length).build();
        SourceReader reader = readers.apply(throttle);
        try (Draft draft = new Draft(old.chunk(), target, false)) {
            store.read(old.chunk(), open -> {
                reader.read(
                        token,
                        Range.closedOpen(0L, length),
                        List.of(reader.serve(open)),
                        true,
                        (offset, bytes, checksums) ->
                                draft.add(offset, List.of(NewFrame.of(bytes, 0, bytes.readableBytes(), checksums))));
                return open;
            });
            changes.install(session, draft, length, old);
        }
        return target.tier();
    }

    /**
     * Takes into a damaged copy what the chunk's other files on this server still have, as one on a disk that has come back
     * may. The leader knows nothing of those files, and they go when the copy is next replaced or dropped.
     */
    public void mergeSpares(LeaderSession session, long chunk, Throttle throttle) throws FsException {
        StoredCopy served = store.catalog().find(chunk);
        List<OpenCopy> spares =
                served != null && served.isDamaged() && served.isSealed() ? store.openSpares(chunk) : List.of();
        if (served == null || spares.isEmpty()) {
            return;
        }
        try {
            long length = served.sealedLength();
            RangeSet<Long> lacked = lackedHereToo(chunk, Ranges.between(0, length), throttle);
            ImmutableRangeSet<Long> lost = ImmutableRangeSet.copyOf(lacked);
            SourceReader reader = readers.apply(throttle);
            Source.Builder source = Source.newBuilder()
                    .setToken(ChunkToken.newBuilder().setChunk(chunk).setEnd(length))
                    .addServers(Server.newBuilder().setId(store.disks().serverId()));
            for (OpenCopy spare : spares) {
                lost = lost.intersection(Ranges.fromWire(
                        verifier.scan(spare, 0, length, throttle).getBadList()));
                source.addServers(reader.serve(spare));
            }
            if (!lost.enclosesAll(lacked)) {
                rewrite(session, source.build(), lost, reader, served.disk().tier(), null);
            }
        } finally {
            spares.forEach(OpenCopy::close);
        }
    }

    private Damage rewrite(
            LeaderSession session,
            Source source,
            RangeSet<Long> lost,
            SourceReader reader,
            Tier tier,
            @Nullable Integer checksum)
            throws FsException {
        ChunkToken token = source.getToken();
        ImmutableRangeSet<Long> whole = Ranges.between(0, token.getEnd());
        List<Range<Long>> ranges = Stream.concat(lost.asRanges().stream(), whole.difference(lost).asRanges().stream())
                .sorted(Comparator.comparing(Range::lowerEndpoint))
                .toList();
        PartChecksum made = new PartChecksum();
        try (Draft draft = draftForFetch(token, tier)) {
            for (Range<Long> range : ranges) {
                if (lost.encloses(range)) {
                    draft.addLost(range);
                } else {
                    reader.read(token, range, source.getServersList(), true, (offset, bytes, checksums) -> {
                        List<NewFrame> frame = List.of(NewFrame.of(bytes, 0, bytes.readableBytes(), checksums));
                        if (checksum != null) {
                            made.accept(offset, frame);
                        }
                        draft.add(offset, frame);
                        fetchedBytes.mark(bytes.readableBytes());
                    });
                }
            }
            if (checksum != null) {
                made.require(token.getChunk(), checksum);
            }
            changes.install(session, draft, token.getEnd(), null);
            return draft.damage();
        }
    }

    public void assemble(LeaderSession session, AssembleCopy order, Throttle throttle) throws FsException {
        if (order.getChunk() <= 0
                || order.getSourcesList().stream()
                        .anyMatch(source -> source.getToken().getStart() < 0 || lengthOf(source) < 0)) {
            throw FsException.of(Code.EINVAL, "The order to assemble chunk %016x is out of bounds.", order.getChunk());
        }
        long length =
                order.getSourcesList().stream().mapToLong(Copier::lengthOf).sum();
        StoredCopy made = store.catalog().find(order.getChunk());
        if (made != null && made.sealedLength() == length && !made.isDamaged()) {
            return;
        }
        SourceReader reader = readers.apply(throttle);
        ByteBuf frame = Transport.BUFFERS.directBuffer(Checksums.MAX_FRAME_BYTES, Checksums.MAX_FRAME_BYTES);
        try (Draft draft = new Draft(order.getChunk(), store.disks().choose(length, order.getTier()), false)) {
            Set<Integer> fileStarts = new HashSet<>(order.getFileStartsList());
            for (int i = 0; i < order.getSourcesCount(); i++) {
                if (fileStarts.contains(i)) {
                    flush(frame, draft);
                }
                Source source = order.getSources(i);
                ChunkToken token = source.getToken();
                Range<Long> range = Range.closedOpen(token.getStart(), token.getEnd());
                reader.read(token, range, reader.ownFirst(source), false, (offset, bytes, checksums) -> {
                    while (bytes.isReadable()) {
                        frame.writeBytes(bytes, Math.min(bytes.readableBytes(), frame.writableBytes()));
                        if (!frame.isWritable()) {
                            flush(frame, draft);
                        }
                    }
                });
            }
            flush(frame, draft);
            changes.install(session, draft, length, null);
        } finally {
            frame.release();
        }
    }

    /** The leader's knowledge may be out of date, and a new copy must never hold less than the one that it replaces. */
    private RangeSet<Long> lackedHereToo(long chunk, RangeSet<Long> lost, Throttle throttle) throws FsException {
        if (lost.isEmpty() || store.catalog().find(chunk) == null) {
            return lost;
        }
        return store.read(chunk, open -> {
            RangeSet<Long> lacked = TreeRangeSet.create();
            for (Range<Long> range : lost.asRanges()) {
                Damage damage = verifier.scan(open, range.lowerEndpoint(), range.upperEndpoint(), throttle);
                lacked.addAll(Ranges.fromWire(damage.getBadList()));
            }
            return lacked;
        });
    }

    /** How much of the chunk is left is not known beforehand, so a disk with less room than all of it is tried too. */
    private Draft draftForFetch(ChunkToken token, Tier tier) throws FsException {
        StoredCopy old = store.catalog().find(token.getChunk());
        if (old != null && old.fileBytes() >= token.getEnd() && old.disk().freeBytesWithReserve() > old.fileBytes()) {
            return new Draft(token.getChunk(), old.disk(), true);
        }
        boolean fits = store.disks().inService().stream().anyMatch(disk -> disk.freeBytes() > token.getEnd());
        return new Draft(token.getChunk(), store.disks().choose(fits ? token.getEnd() : 0, tier), false);
    }

    private void flush(ByteBuf frame, Draft draft) throws FsException {
        int length = frame.readableBytes();
        if (length > 0) {
            draft.add(draft.length(), List.of(NewFrame.of(frame, 0, length, Checksums.of(frame, 0, length))));
            assembledBytes.mark(length);
            frame.clear();
        }
    }

    private static long lengthOf(Source source) {
        return source.getToken().getEnd() - source.getToken().getStart();
    }
}
