package io.varve.nativetest.bench;

import com.google.protobuf.ByteString;
import io.varve.meta.namespace.ExtentMap;
import io.varve.meta.state.CheckpointFile;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.MetaState;
import io.varve.meta.store.PagedMap;
import io.varve.meta.stored.Inode;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Extent;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.TimeUnit;

/**
 * Writes a backup of directories of a thousand 4 KiB files each. Making ten million through the log would take hours.
 * The files have extents, as they would in use, but no chunks.
 */
final class ManyFiles {
    static final int PER_DIRECTORY = 1000;

    private static final int FILE_BYTES = 4096;
    private static final int FILES_PER_CHUNK = 32_768;
    private static final long NOW_NANOS = TimeUnit.MILLISECONDS.toNanos(System.currentTimeMillis());

    private ManyFiles() {}

    static String directory(int number) {
        return "directory-" + (100_000 + number);
    }

    static String file(int number) {
        return "file-" + (100_000 + number) + ".data";
    }

    static void write(Path backup, UUID cluster, int files) throws IOException {
        try (MetaState state =
                MetaState.empty(ByteString.copyFromUtf8("a benchmark's secret"), LocalUsers.self(), NOW_NANOS)) {
            List<PagedMap.Entry> directories = new ArrayList<>();
            for (int d = 0; d < files / PER_DIRECTORY; d++) {
                long directory = state.inodes.newInodeNumber();
                List<PagedMap.Entry> entries = new ArrayList<>();
                for (int f = 0; f < PER_DIRECTORY; f++) {
                    long id = state.inodes.newInodeNumber();
                    Inode.Builder file = inode(Modes.REGULAR | 0644, directory, file(f))
                            .setLinks(1)
                            .setReplication(3)
                            .setSize(FILE_BYTES);
                    Extent extent = Extent.newBuilder()
                            .setLength(FILE_BYTES)
                            .setChunk((1L << 60) + id / FILES_PER_CHUNK)
                            .setChunkOffset(id % FILES_PER_CHUNK * FILE_BYTES)
                            .build();
                    ExtentMap.replace(state.inodes, file, 0, FILE_BYTES, List.of(extent));
                    entries.add(store(state, id, file));
                }
                directories.add(store(
                        state,
                        directory,
                        holding(
                                state,
                                inode(Modes.DIRECTORY | 0755, Limits.ROOT_INODE, directory(d))
                                        .setLinks(2),
                                entries)));
            }
            Inode.Builder root = state.inodes.existing(Limits.ROOT_INODE).toBuilder();
            state.inodes.store(Limits.ROOT_INODE, holding(state, root.setLinks(2 + directories.size()), directories));
            try (FrozenState frozen = state.freeze(new Object())) {
                CheckpointFile.write(frozen, cluster, backup);
            }
        }
    }

    private static Inode.Builder inode(int mode, long parent, String name) {
        return Inode.newBuilder()
                .setMode(mode)
                .setUid(1000)
                .setGid(1000)
                .setParent(parent)
                .setName(ByteString.copyFromUtf8(name))
                .setVersion(1)
                .setAtimeNanos(NOW_NANOS)
                .setMtimeNanos(NOW_NANOS)
                .setCtimeNanos(NOW_NANOS);
    }

    private static Inode.Builder holding(MetaState state, Inode.Builder directory, List<PagedMap.Entry> entries) {
        return directory
                .setSize(entries.size())
                .setContent(PagedMap.splice(
                        state.inodes, ByteString.EMPTY, new byte[0], new byte[] {(byte) 0xff}, entries));
    }

    private static PagedMap.Entry store(MetaState state, long id, Inode.Builder inode) {
        state.inodes.store(id, inode);
        return new PagedMap.Entry(
                inode.getName().toByteArray(),
                BigInteger.valueOf(id << 4 | inode.getMode() >> 12).toByteArray());
    }
}
