package io.varve.chunk.convert;

import com.google.protobuf.ByteString;
import io.netty.buffer.ByteBuf;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Disks;
import io.varve.chunk.format.NewFrame;
import io.varve.chunk.format.RangeReader;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.CopyChanges;
import io.varve.chunk.store.Draft;
import io.varve.chunk.store.LeaderSession;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.StoreManifest;
import java.util.List;

/** Stores and reads the small chunks in which the leader describes a conversion. Their bytes mean nothing here. */
public record Manifests(ChunkStore store, CopyChanges changes) {
    public void write(LeaderSession session, StoreManifest order) throws FsException {
        int length = order.getManifest().size();
        if (order.getChunk() <= 0 || length == 0 || length > Limits.MANIFEST_BYTES) {
            throw FsException.of(Code.EINVAL, "The manifest %016x is out of bounds.", order.getChunk());
        }
        Disks disks = store.disks();
        Disk disk = disks.inService().stream().anyMatch(each -> each.freeBytes() > length)
                ? disks.choose(length, order.getTier())
                : disks.roomiest().orElseThrow(disks::noneLeft);
        ByteBuf bytes = Transport.BUFFERS
                .directBuffer(length)
                .writeBytes(order.getManifest().toByteArray());
        try (Draft draft = new Draft(order.getChunk(), disk, true)) {
            draft.add(0, List.of(NewFrame.of(bytes, 0, length, Checksums.of(bytes, 0, length))));
            changes.install(session, draft, length, null);
        } finally {
            bytes.release();
        }
    }

    /** The leader tells a manifest from damage, and from a small file, by its signature. */
    public CopyList read(long chunk) throws FsException {
        ByteBuf bytes = store.<ByteBuf>read(
                chunk,
                open -> new RangeReader(
                                open.file(),
                                0,
                                (int) Math.min(
                                        Limits.MANIFEST_BYTES, open.file().length()),
                                true)
                        .toBuffer()
                        .payload());
        try {
            return CopyList.newBuilder()
                    .setManifest(ByteString.copyFrom(bytes.nioBuffer()))
                    .build();
        } finally {
            bytes.release();
        }
    }
}
