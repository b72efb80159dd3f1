package io.varve.meta.state;

import com.google.common.io.ByteStreams;
import com.google.common.primitives.Ints;
import io.varve.meta.encryption.EncryptedCheckpoint;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.store.FrozenTable;
import io.varve.meta.store.Shard;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Superblock;
import io.varve.meta.stored.Versions;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.EncryptionKey;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.UUID;
import java.util.random.RandomGenerator;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;
import java.util.zip.CheckedOutputStream;

/**
 * A whole state in one file, which is also the form of a backup: a magic number, the feature level, the cluster's id, the
 * superblock, the tables, and a CRC32C of all that. A table is its name, its depth, each record's length, key and bytes,
 * and a length of zero; an empty name follows the last. At level 1 the tables have no names, and a fixed order. In
 * an encrypted cluster all of that lies within an {@link EncryptedCheckpoint}, which a CRC32C of its own follows.
 */
public final class CheckpointFile {
    private static final long MAGIC = 0x56415256_454D4554L;
    private static final int BUFFER_BYTES = 1 << 16;

    private CheckpointFile() {}

    /** Encrypts it if the state names a key. Returns the state's digest. The caller syncs the file. */
    public static long write(FrozenState state, Keyring keys, RandomGenerator secureRandom, Path file)
            throws IOException {
        if (!state.block().hasKey()) {
            return write(state, keys.cluster(), file);
        }
        EncryptionKey key = keys.require(state.block().getKey().getId(), "The metadata");
        try (CheckedOutputStream out = new CheckedOutputStream(Files.newOutputStream(file), new CRC32C())) {
            long digest = write(state, keys.cluster(), EncryptedCheckpoint.encrypting(out, key, secureRandom));
            // As at the end of a plain one. Without it an older release would call the file damaged, not too new.
            out.write(Ints.toByteArray((int) out.getChecksum().getValue()));
            return digest;
        }
    }

    /** Writes it as plain text. */
    public static long write(FrozenState state, UUID cluster, Path file) throws IOException {
        return write(state, cluster, Files.newOutputStream(file));
    }

    private static long write(FrozenState state, UUID cluster, OutputStream target) throws IOException {
        int level = FeatureLevel.of(state.block().getFeatureLevel());
        StateDigest digest = new StateDigest();
        try (CheckedOutputStream checked = new CheckedOutputStream(target, new CRC32C());
                DataOutputStream out = new DataOutputStream(new BufferedOutputStream(checked, BUFFER_BYTES))) {
            out.writeLong(MAGIC);
            out.writeInt(level);
            out.writeLong(cluster.getMostSignificantBits());
            out.writeLong(cluster.getLeastSignificantBits());
            out.writeInt(state.block().getSerializedSize());
            out.write(state.block().toByteArray());
            digest.add(state.block());
            for (Map.Entry<Section, FrozenTable> table : state.tables().entrySet()) {
                String name = table.getKey().storedName;
                if (level > FeatureLevel.FIRST) {
                    out.writeUTF(name);
                }
                out.writeInt(table.getValue().depth());
                table.getValue().forEach((key, record) -> {
                    out.writeInt(record.length);
                    out.writeLong(key);
                    out.write(record);
                    digest.add(name, key, record);
                });
                out.writeInt(0);
            }
            if (level > FeatureLevel.FIRST) {
                out.writeUTF("");
            }
            out.flush();
            out.writeInt((int) checked.getChecksum().getValue());
        }
        return digest.value();
    }

    /** Reads a plain one. */
    public static MetaState read(Path file, UUID cluster) throws IOException {
        requireWhole(file);
        return read(Files.newInputStream(file), file, cluster, Shard.OFF_HEAP);
    }

    public static MetaState read(Path file, Keyring keys, Shard.Factory shards) throws IOException {
        requireWhole(file);
        long id = EncryptedCheckpoint.keyOf(file);
        if (id == Keys.PLAIN) {
            return read(Files.newInputStream(file), file, keys.cluster(), shards);
        }
        EncryptionKey key = keys.require(id, file);
        try (InputStream in = ByteStreams.limit(Files.newInputStream(file), Files.size(file) - Integer.BYTES)) {
            return read(EncryptedCheckpoint.decrypting(in, key, () -> damaged(file)), file, keys.cluster(), shards);
        }
    }

    private static MetaState read(InputStream source, Path file, UUID cluster, Shard.Factory shards)
            throws IOException {
        try (DataInputStream in = new DataInputStream(new BufferedInputStream(source, BUFFER_BYTES))) {
            if (in.readLong() != MAGIC || Integer.compareUnsigned(in.readInt(), FeatureLevel.HIGHEST) > 0) {
                throw FsException.of(Code.EINVAL, "%s is not a checkpoint that this version of Varve can read.", file);
            }
            UUID owner = new UUID(in.readLong(), in.readLong());
            if (!owner.equals(cluster)) {
                throw FsException.of(Code.EINVAL, "%s is from another cluster (%s, not %s).", file, owner, cluster);
            }
            MetaState state = new MetaState(shards, Superblock.parseFrom(in.readNBytes(in.readInt())));
            if (state.level() == FeatureLevel.FIRST) {
                for (Section section : Section.at(FeatureLevel.FIRST)) {
                    readTable(in, state, section);
                }
            } else {
                for (String name = in.readUTF(); !name.isEmpty(); name = in.readUTF()) {
                    readTable(in, state, Section.named(name, file));
                }
            }
            // The last segment of an encrypted file is verified only when it is read.
            ByteStreams.exhaust(in);
            return state;
        }
    }

    private static void readTable(DataInputStream in, MetaState state, Section section) throws IOException {
        Table table = state.table(section);
        table.prepareFor(in.readInt());
        for (int length = in.readInt(); length != 0; length = in.readInt()) {
            long key = in.readLong();
            byte[] record = new byte[length];
            in.readFully(record);
            table.putStamped(key, record);
            if (section == Section.CHUNKS) {
                state.chunks.index(key, Chunk.parseFrom(Table.unstamp(record)));
            } else if (section == Section.VERSIONS) {
                state.snapshots.index(key, Versions.parseFrom(Table.unstamp(record)));
            }
        }
    }

    /** Checked before anything is believed, lengths included. */
    private static void requireWhole(Path file) throws IOException {
        long contentBytes = Files.size(file) - Integer.BYTES;
        try (CheckedInputStream in = new CheckedInputStream(Files.newInputStream(file), new CRC32C())) {
            ByteStreams.exhaust(ByteStreams.limit(in, Math.max(0, contentBytes)));
            int computed = (int) in.getChecksum().getValue();
            if (contentBytes <= 0 || new DataInputStream(in).readInt() != computed) {
                throw damaged(file);
            }
        }
    }

    private static FsException damaged(Path file) {
        return FsException.of(
                Code.EIO,
                "The checkpoint %s is damaged; use another copy or backup, or while other members run, replace this meta server with an empty one.",
                file);
    }
}
