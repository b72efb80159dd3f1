package io.varve.nativetest.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFile;
import io.varve.client.core.AsyncFs;
import io.varve.client.core.AsyncTreeRemoval;
import io.varve.client.model.Access;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.Stat;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.RemoveTree;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SetXattr;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Changes a tree in every way that a copy could miss. The names are few, so that renames replace, swap and form cycles, and
 * they also go to and from a directory outside the tree. A change that is refused is passed over.
 */
final class RandomTreeChanges {
    private static final List<ByteString> NAMES = List.of(
            ByteString.copyFromUtf8("a"),
            ByteString.copyFromUtf8("b"),
            ByteString.copyFromUtf8(".varve-renaming-0"),
            ByteString.copyFrom(new byte[] {(byte) 0xff, '\n'}));

    private final QuietCluster cluster;
    private final Simulation sim;
    private final AsyncFs fs;
    private final boolean asRoot;
    private final List<Stat> tops;
    private final List<Handle> directories = new ArrayList<>();
    private final List<Entry> entries = new ArrayList<>();

    private record Entry(Handle directory, ByteString name, Stat stat) {}

    /** Unless the owner is root, all that is made is the owner's, and is something that the owner could make and read. */
    RandomTreeChanges(QuietCluster cluster, Caller owner, Stat tree, Stat outside) {
        this.cluster = cluster;
        sim = cluster.sim;
        fs = cluster.client.core.as(() -> owner.toBuilder().setCapabilities(-1).build());
        asRoot = owner.getUid() == 0;
        tops = List.of(tree, outside);
    }

    void make(int count) {
        for (int i = 0; i < count; i++) {
            if (i % 8 == 0) {
                directories.clear();
                entries.clear();
                tops.forEach(top -> list(top.handle()));
            }
            SimClient.Result<Void> result =
                    cluster.attempt(waiter -> change(waiter).thenApply(done -> null));
            assertThat(result.code()).as("%s", result.failure()).isNotEqualTo(Code.EIO);
        }
    }

    private void list(Handle directory) {
        directories.add(directory);
        for (DirectoryEntry entry : cluster.call(waiter -> fs.list(waiter, directory, ByteString.EMPTY, true))
                .entries()) {
            entries.add(new Entry(directory, entry.name(), entry.stat()));
            if (entry.stat().isDirectory()) {
                list(entry.stat().handle());
            }
        }
    }

    private CompletableFuture<?> change(Waiter waiter) {
        Handle directory = sim.pick(directories);
        ByteString name = sim.pick(NAMES);
        int dice = entries.size() < 6 ? below(30) : below(100);
        if (dice < 14) {
            return fs.make(waiter, directory, name, Modes.DIRECTORY | 0755, 0, 0)
                    .thenAccept(made -> directories.add(made.handle()));
        } else if (dice < 26) {
            return fs.make(waiter, directory, name, Modes.REGULAR | 0644, 0, 0)
                    .thenCompose(made -> changeContent(waiter, made));
        } else if (dice < 28) {
            return fs.symlink(waiter, directory, name, sim.pick(NAMES));
        } else if (dice < 30) {
            int type = sim.pick(List.of(Modes.FIFO, asRoot ? Modes.CHARACTER_DEVICE : Modes.SOCKET));
            return fs.make(waiter, directory, name, type | 0640, 0, below(1000));
        }
        Entry entry = sim.pick(entries);
        Entry other = sim.pick(entries);
        Handle inode = entry.stat().handle();
        if (dice < 42) {
            return fs.rename(waiter, entry.directory(), entry.name(), directory, name, Rename.Mode.REPLACE);
        } else if (dice < 50) {
            return fs.rename(
                    waiter, entry.directory(), entry.name(), other.directory(), other.name(), Rename.Mode.EXCHANGE);
        } else if (dice < 64) {
            return fs.link(waiter, inode, directory, name);
        } else if (dice < 68) {
            RemoveTree tree = RemoveTree.newBuilder()
                    .setTop(AsyncFs.name(entry.directory(), entry.name()))
                    .build();
            return new AsyncTreeRemoval(fs, fs.session(), tree).run(waiter);
        } else if (dice < 84) {
            return changeContent(waiter, entry.stat());
        }
        Stat subject = sim.chance(0.1) ? tops.get(0) : entry.stat();
        return dice < 92 ? setAttributes(waiter, subject) : setXattr(waiter, subject);
    }

    /** Half of the time the file keeps its mtime. */
    private CompletableFuture<?> changeContent(Waiter waiter, Stat stat) {
        SetAttributes sameTime = SetAttributes.newBuilder()
                .setInode(stat.handle())
                .setMtimeNanos(stat.attributes().getMtimeNanos())
                .build();
        return fs.open(waiter, stat.handle(), Access.READ_WRITE)
                .thenCompose(file -> Async.andFinally(
                        () -> write(waiter, file, stat.size()).thenApply(done -> null), () -> file.close(waiter)))
                .thenCompose(
                        closed -> sim.chance(0.5) ? Async.done() : Async.ended(fs.setAttributes(waiter, sameTime)));
    }

    private CompletableFuture<?> write(Waiter waiter, AsyncFile file, long size) {
        long within = sim.random().nextLong(size + 1);
        int dice = below(size == 0 ? 5 : 10);
        if (dice < 3) {
            return file.append(waiter, bytes(1 + below(3000)));
        } else if (dice < 4) {
            return file.write(waiter, sim.chance(0.8) ? below(9000) : 1L << 33, bytes(1 + below(500)));
        } else if (dice < 5) {
            return file.truncate(waiter, below(9000));
        } else if (dice < 8) {
            return file.write(waiter, within, bytes((int) Math.min(size - within, 1 + below(200))));
        } else if (dice < 9) {
            return file.fallocate(waiter, within, 1 + below(900), true, true);
        }
        return file.cloneFrom(waiter, file, below(1000), within, 1 + below(500));
    }

    private CompletableFuture<?> setAttributes(Waiter waiter, Stat stat) {
        SetAttributes.Builder change = SetAttributes.newBuilder().setInode(stat.handle());
        if (sim.chance(0.6)) {
            change.setMode(sim.pick(
                    stat.isDirectory() ? List.of(0555, 0500, 02775, 01777) : List.of(0444, 0400, 06755, 04555)));
        } else if (asRoot && sim.chance(0.6)) {
            change.setUid(below(3)).setGid(below(3));
        } else {
            change.setAtimeNanos(sim.random().nextLong())
                    .setMtimeNanos(sim.random().nextLong());
        }
        return fs.setAttributes(waiter, change.build());
    }

    private CompletableFuture<?> setXattr(Waiter waiter, Stat stat) {
        String name = sim.pick(List.of(
                "user.a", asRoot ? "trusted.b" : "user.b", "system.posix_acl_access", "system.posix_acl_default"));
        SetXattr.Builder change =
                SetXattr.newBuilder().setName(AsyncFs.name(stat.handle(), ByteString.copyFromUtf8(name)));
        if (sim.chance(0.8)) {
            change.setValue(
                    ByteString.copyFrom(name.startsWith("system.") ? acl() : bytes(sim.pick(List.of(0, 9, 300)))));
        }
        return fs.setXattr(waiter, change.build());
    }

    /** In Linux's form: the owner, one other user, the group, the mask and all others. */
    private ByteBuffer acl() {
        ByteBuffer acl = ByteBuffer.allocate(44).order(ByteOrder.LITTLE_ENDIAN).putInt(2);
        for (int tag : List.of(0x01, 0x02, 0x04, 0x10, 0x20)) {
            acl.putShort((short) tag).putShort((short) (tag == 0x01 ? 5 | below(8) : below(8)));
            acl.putInt(tag == 0x02 ? 2000 + below(2) : -1);
        }
        return acl.flip();
    }

    private ByteBuffer bytes(int length) {
        byte[] bytes = new byte[length];
        sim.random().nextBytes(bytes);
        return ByteBuffer.wrap(bytes);
    }

    private int below(int bound) {
        return sim.random().nextInt(bound);
    }
}
