package io.varve.nativetest.simulation;

import com.google.common.collect.Iterables;
import com.google.common.collect.Sets;
import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import com.google.protobuf.TextFormat;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFs;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Handle;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;

/** Describes all that an exact copy of a tree must have, by plain listings and reads, and so without any difference. */
final class TreeImage {
    private final AsyncFs fs;
    private final Waiter waiter;
    private final SortedMap<String, String> byPath = new TreeMap<>();
    private final Map<Long, String> firstPaths = new HashMap<>();

    private TreeImage(AsyncFs fs, Waiter waiter) {
        this.fs = fs;
        this.waiter = waiter;
    }

    /** A line for each path. */
    static CompletableFuture<SortedMap<String, String>> of(AsyncFs fs, Waiter waiter, Handle top) {
        TreeImage image = new TreeImage(fs, waiter);
        return fs.stat(waiter, top).thenCompose(stat -> image.add(".", stat)).thenApply(all -> image.byPath);
    }

    /** Empty if they are the same. */
    static Optional<String> mismatch(SortedMap<String, String> wanted, SortedMap<String, String> found) {
        return Sets.union(wanted.keySet(), found.keySet()).stream()
                .filter(path -> !Objects.equals(wanted.get(path), found.get(path)))
                .map(path -> "%s should be%n  %s%nbut is%n  %s".formatted(path, wanted.get(path), found.get(path)))
                .findFirst();
    }

    private CompletableFuture<Void> add(String path, Stat stat) {
        String first = firstPaths.putIfAbsent(stat.inode(), path);
        if (first != null) {
            byPath.put(path, "a link to " + first);
            return Async.done();
        }
        Attributes inode = stat.attributes();
        byPath.put(
                path,
                "mode %o owner %d:%d size %d atime %d mtime %d device %d target '%s'"
                        .formatted(
                                inode.getMode(),
                                inode.getUid(),
                                inode.getGid(),
                                inode.getSize(),
                                inode.getAtimeNanos(),
                                inode.getMtimeNanos(),
                                inode.getDevice(),
                                TextFormat.escapeBytes(inode.getSymlinkTarget())));
        return (inode.getHasXattrs() ? addXattrs(path, stat.handle()) : Async.done())
                .thenCompose(added -> stat.isDirectory()
                        ? addEntries(path, stat.handle(), ByteString.EMPTY)
                        : stat.isRegular() && stat.size() > 0 ? addContent(path, stat) : Async.done());
    }

    private CompletableFuture<Void> addEntries(String path, Handle directory, ByteString after) {
        return fs.list(waiter, directory, after, true)
                .thenCompose(page -> Async.forEach(
                                page.entries(),
                                entry -> add(path + "/" + TextFormat.escapeBytes(entry.name()), entry.stat()))
                        .thenCompose(all -> page.last()
                                ? Async.done()
                                : addEntries(
                                        path,
                                        directory,
                                        Iterables.getLast(page.entries()).name())));
    }

    private CompletableFuture<Void> addXattrs(String path, Handle inode) {
        return fs.session()
                .ask(waiter, fs.request().setListXattrs(inode))
                .thenCompose(list -> Async.forEach(
                        list.reply().getNames().getNamesList(),
                        name -> fs.session()
                                .ask(waiter, fs.request().setGetXattr(AsyncFs.name(inode, name)))
                                .thenAccept(value -> append(
                                        path,
                                        name.toStringUtf8() + "="
                                                + Hashing.crc32c()
                                                        .hashBytes(value.reply()
                                                                .getValue()
                                                                .toByteArray())))));
    }

    /** Each run of data, with its place and a hash of its bytes. */
    private CompletableFuture<Void> addContent(String path, Stat stat) {
        AtomicLong at = new AtomicLong();
        AtomicLong left = new AtomicLong(stat.attributes().getAllocated());
        return fs.open(waiter, stat.handle(), Access.READ)
                .thenCompose(file -> Async.andFinally(
                        () -> Async.repeatWhile(
                                () -> left.get() > 0,
                                () -> file.seek(waiter, at.get(), false)
                                        .thenCompose(start -> file.seek(waiter, start, true)
                                                .thenCompose(end -> {
                                                    ByteBuffer bytes = ByteBuffer.allocate((int) (end - start));
                                                    at.set(end);
                                                    left.addAndGet(start - end);
                                                    return file.read(waiter, start, bytes)
                                                            .thenRun(() -> append(
                                                                    path,
                                                                    "%d-%d:%s"
                                                                            .formatted(
                                                                                    start,
                                                                                    end,
                                                                                    Hashing.crc32c()
                                                                                            .hashBytes(
                                                                                                    bytes.array()))));
                                                }))),
                        () -> file.close(waiter)));
    }

    private void append(String path, String text) {
        byPath.merge(path, " " + text, String::concat);
    }
}
