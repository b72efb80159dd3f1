package io.varve.chunk.parts;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Holder;
import io.varve.protocol.wire.Piece;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.ReadReply;
import io.varve.protocol.wire.StripePart;

/** Answers the reads that need more than a copy's bytes as they lie: those of packed parts, and those that bring a stripe. */
public final class PartReads {
    private static final int TABLE_CACHE_BYTES = 16 << 20;

    private final PartHolders holders;
    /** A part's id is never used for other bytes, so nothing here goes stale. */
    private final Cache<Long, UnitTable> tables = CacheBuilder.newBuilder()
            .maximumWeight(TABLE_CACHE_BYTES)
            .<Long, UnitTable>weigher((part, table) -> table.memoryBytes())
            .build();

    public PartReads(PartHolders holders) {
        this.holders = holders;
    }

    /** The part of the token's stripe that has this id. */
    public static StripePart find(ChunkToken token, long part) throws FsException {
        return token.getStripe().getPartsList().stream()
                .filter(each -> each.getChunk() == part)
                .findFirst()
                .orElseThrow(() -> FsException.of(Code.EACCES, "Chunk %016x is not in the token's stripe.", part));
    }

    /** Whether no copy of the token's part is known to be sound, so that reading it means reading K others. */
    public static boolean needsDecoding(ChunkToken token) throws FsException {
        return token.hasStripe()
                && find(token, token.getChunk()).getHoldersList().stream()
                        .noneMatch(holder -> holder.getState() == Holder.State.SOUND);
    }

    /**
     * With a stripe it waits for other servers. The reply has no byte but those asked for, and the caller releases it.
     *
     * @param askHoldersFirst false if the reader has just tried the part's own holders
     */
    public Reply<ReadReply> read(Read read, boolean askHoldersFirst) throws FsException {
        ChunkToken token = read.getToken();
        long id = token.getChunk();
        if (!token.hasStripe()) {
            return unpack(read, (offset, length) -> holders.readLocal(id, offset, length), holders.localLength(id));
        }
        StripePart part = find(token, id);
        int index = token.getStripe().getPartsList().indexOf(part);
        StoredBytes stored = (offset, length) -> {
            if (length <= 0 || offset + length > part.getLength()) {
                throw FsException.of(Code.EINVAL, "The range is empty, or lies outside part %016x.", id);
            }
            return StripeRead.read(holders, token.getStripe(), index, offset, length, askHoldersFirst);
        };
        if (token.getPacked()) {
            return unpack(read, stored, part.getLength());
        }
        ByteBuf bytes = stored.read(read.getOffset(), read.getLength());
        return new Reply<>(
                ReadReply.newBuilder()
                        .addPieces(piece(read.getOffset(), bytes, 0, read.getLength()))
                        .build(),
                bytes);
    }

    /** For bytes that were made from ones which have just passed their checksums. */
    static Piece piece(long offset, ByteBuf bytes, int index, int length) {
        return Piece.newBuilder()
                .setOffset(offset)
                .setLength(length)
                .addAllChecksums(Checksums.of(bytes, index, length))
                .build();
    }

    private Reply<ReadReply> unpack(Read read, StoredBytes stored, long length) throws FsException {
        UnitTable table = tables.getIfPresent(read.getToken().getChunk());
        if (table == null) {
            table = UnitTable.read(stored, length);
            tables.put(read.getToken().getChunk(), table);
        }
        return new Unpacker(stored, table, read).toBuffer();
    }
}
