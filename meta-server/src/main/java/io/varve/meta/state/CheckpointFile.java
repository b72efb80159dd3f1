package io.varve.meta.state;

import com.google.common.io.ByteStreams;
import io.varve.meta.store.FrozenTable;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Superblock;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Code;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;
import java.util.zip.CheckedOutputStream;

/**
 * A whole state in one file, which is also the form of a backup: a magic number, the feature level, the cluster's id,
 * the superblock, the tables, and a CRC32C of all that. A table is its depth, then each
 * record's length, key and bytes, then a length of zero.
 */
public final class CheckpointFile {
    private static final long MAGIC = 0x56415256_454D4554L;
    private static final int BUFFER_BYTES = 1 << 16;

    private CheckpointFile() {}

    /** The caller syncs the file. */
    public static void write(FrozenState state, UUID cluster, Path file) throws IOException {
        try (CheckedOutputStream checked = new CheckedOutputStream(Files.newOutputStream(file), new CRC32C());
                DataOutputStream out = new DataOutputStream(new BufferedOutputStream(checked, BUFFER_BYTES))) {
            out.writeLong(MAGIC);
            out.writeInt(FeatureLevel.of(state.block().getFeatureLevel()));
            out.writeLong(cluster.getMostSignificantBits());
            out.writeLong(cluster.getLeastSignificantBits());
            out.writeInt(state.block().getSerializedSize());
            out.write(state.block().toByteArray());
            for (FrozenTable table : state.tables()) {
                out.writeInt(table.depth());
                table.forEach((key, record) -> {
                    out.writeInt(record.length);
                    out.writeLong(key);
                    out.write(record);
                });
                out.writeInt(0);
            }
            out.flush();
            out.writeInt((int) checked.getChecksum().getValue());
        }
    }

    public static MetaState read(Path file, UUID cluster) throws IOException {
        requireWhole(file);
        try (DataInputStream in =
                new DataInputStream(new BufferedInputStream(Files.newInputStream(file), BUFFER_BYTES))) {
            if (in.readLong() != MAGIC || Integer.compareUnsigned(in.readInt(), FeatureLevel.HIGHEST) > 0) {
                throw FsException.of(Code.EINVAL, "%s is not a checkpoint that this version of Varve can read.", file);
            }
            UUID owner = new UUID(in.readLong(), in.readLong());
            if (!owner.equals(cluster)) {
                throw FsException.of(Code.EINVAL, "%s is from another cluster (%s, not %s).", file, owner, cluster);
            }
            MetaState state = new MetaState(Superblock.parseFrom(in.readNBytes(in.readInt())));
            for (Table table : state.tables()) {
                readTable(
                        in,
                        table,
                        table.equals(state.chunks.records)
                                ? (key, record) -> state.chunks.index(key, Chunk.parseFrom(Table.unstamp(record)))
                                : (key, record) -> {});
            }
            return state;
        }
    }

    private static void readTable(DataInputStream in, Table table, FrozenTable.Visitor also) throws IOException {
        table.prepareFor(in.readInt());
        for (int length = in.readInt(); length != 0; length = in.readInt()) {
            long key = in.readLong();
            byte[] record = new byte[length];
            in.readFully(record);
            table.putStamped(key, record);
            also.visit(key, record);
        }
    }

    /** Checked before anything is believed, lengths included. */
    private static void requireWhole(Path file) throws IOException {
        long contentBytes = Files.size(file) - Integer.BYTES;
        try (CheckedInputStream in = new CheckedInputStream(Files.newInputStream(file), new CRC32C())) {
            ByteStreams.exhaust(ByteStreams.limit(in, Math.max(0, contentBytes)));
            int computed = (int) in.getChecksum().getValue();
            if (contentBytes <= 0 || new DataInputStream(in).readInt() != computed) {
                throw FsException.of(
                        Code.EIO,
                        "The checkpoint %s is damaged; use another copy of it, or replace this meta server with an empty one.",
                        file);
            }
        }
    }
}
