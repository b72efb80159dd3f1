package io.varve.hadoop.fs;

import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.PutOptions;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongConsumer;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RemoteIterator;
import org.jspecify.annotations.Nullable;

/**
 * One call of copyFromLocalFile. New trees are walked here, and small files are made in one step each, many at a time.
 * Everything else is left to {@link FileUtil#copy}, which so keeps its rules for what is in the way.
 */
final class LocalCopies implements Closeable {
    private static final int AT_ONCE = 64;

    private final VarveFileSystem fs;
    private final LocalFileSystem local;
    private final PutOptions options;
    private final LongConsumer onWritten;
    private final ExecutorService threads = Threads.pool("varve-copy", AT_ONCE);
    private final Semaphore idle = new Semaphore(AT_ONCE);

    /** One of the call's sources. Its copy stops at the first failure. */
    private record Source(Path path, AtomicReference<@Nullable IOException> failure) {
        void fail(IOException cause) {
            failure.compareAndSet(null, cause);
        }
    }

    /** The listener is told each small file's size, on any thread. */
    LocalCopies(VarveFileSystem fs, PutOptions options, LongConsumer onWritten) throws IOException {
        this.fs = fs;
        this.options = options;
        this.onWritten = onWritten;
        local = FileSystem.getLocal(fs.getConf());
    }

    /** Returns the failures, at most one for each source. A source is deleted only once all of it has been copied. */
    List<IOException> copy(List<Path> paths, Path destination, boolean deleteSources) throws IOException {
        List<Source> sources = paths.stream()
                .map(path -> new Source(path, new AtomicReference<>()))
                .toList();
        Set<String> names = new HashSet<>();
        for (Source source : sources) {
            try {
                FileStatus status = local.getFileStatus(source.path());
                if (status.isDirectory()) {
                    new CopyCheck(fs.getConf(), false, false, any -> true).require(status.getPath());
                }
                if (!names.add(status.getPath().getName())) {
                    // It must find the earlier source of its name in place.
                    awaitAll();
                }
                start(source, status, destination);
            } catch (IOException e) {
                source.fail(e);
            }
        }
        awaitAll();

        List<IOException> failures = new ArrayList<>();
        for (Source source : sources) {
            IOException failure = source.failure().get();
            if (failure != null) {
                failures.add(failure);
            } else if (deleteSources) {
                local.delete(source.path(), true);
            }
        }
        return failures;
    }

    @Override
    public void close() {
        threads.shutdownNow();
    }

    private void start(Source source, FileStatus status, Path destination) throws IOException {
        Stat there = find(destination);
        boolean within = there != null && there.isDirectory();
        Path target = within ? new Path(destination, status.getPath().getName()) : destination;
        Stat old = within ? find(target) : there;
        if (old == null && status.isDirectory()) {
            copyTree(source, status, target);
            return;
        }
        boolean free = old == null || (old.isRegular() && options.getReplace());
        Stat directory = !free || !isSmall(status)
                ? null
                : within ? there : find(fs.makeQualified(target).getParent());
        if (directory == null || !directory.isDirectory()) {
            copyInSteps(status, destination);
            return;
        }
        if (old != null) {
            // As in HDFS, replacing a file takes the right to write to it.
            fs.change(
                    target,
                    (files, at) -> files.fs().open(old.handle(), Access.WRITE).close());
        }
        startSmall(source, status, directory, target, old != null);
    }

    private void copyTree(Source source, FileStatus top, Path target) throws IOException {
        fs.mkdirs(target);
        Stat directory = fs.ask(target, Lookups::existing);
        RemoteIterator<FileStatus> children = local.listStatusIterator(top.getPath());
        while (source.failure().get() == null && children.hasNext()) {
            FileStatus child = children.next();
            Path below = new Path(target, child.getPath().getName());
            if (child.isDirectory()) {
                copyTree(source, child, below);
            } else if (isSmall(child)) {
                startSmall(source, child, directory, below, false);
            } else {
                copyInSteps(child, below);
            }
        }
    }

    private void startSmall(Source source, FileStatus file, Stat directory, Path target, boolean replace)
            throws IOException {
        acquire(1);
        threads.execute(() -> {
            try {
                if (!tryPut(file, directory, target, replace)) {
                    copyInSteps(file, target);
                }
            } catch (IOException e) {
                source.fail(e);
            } catch (RuntimeException | Error e) {
                source.fail(new IOException(target + ": " + e, e));
            } finally {
                idle.release();
            }
        });
    }

    /** Returns false, having made nothing, if the file holds more than its size said, or the name is taken after all. */
    private boolean tryPut(FileStatus file, Stat directory, Path target, boolean replace) throws IOException {
        byte[] content;
        try (InputStream in = local.open(file.getPath())) {
            content = in.readNBytes((int) file.getLen() + 1);
        }
        return content.length <= file.getLen()
                && fs.perform(target, (files, at) -> {
                    try {
                        files.fs()
                                .put(
                                        directory,
                                        at.name(),
                                        ByteBuffer.wrap(content),
                                        options.toBuilder().setReplace(replace).build());
                    } catch (FsException e) {
                        if (e.code() == Code.EEXIST) {
                            return false;
                        }
                        throw e;
                    }
                    onWritten.accept(content.length);
                    return true;
                });
    }

    private void copyInSteps(FileStatus source, Path destination) throws IOException {
        FileUtil.copy(local, source, fs, destination, false, options.getReplace(), fs.getConf());
    }

    /** Hadoop takes a FIFO for an empty file, but it cannot be read twice. */
    private boolean isSmall(FileStatus status) throws IOException {
        return local.pathToFile(status.getPath()).isFile()
                && fs.cluster().call(ClusterPath.ROOT, files -> files.fs().canPut(status.getLen()));
    }

    private @Nullable Stat find(Path path) throws IOException {
        return fs.ask(path, (files, at) -> Optional.ofNullable(Lookups.find(files, at)))
                .orElse(null);
    }

    private void awaitAll() throws InterruptedIOException {
        acquire(AT_ONCE);
        idle.release(AT_ONCE);
    }

    private void acquire(int permits) throws InterruptedIOException {
        try {
            idle.acquire(permits);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("The copy was interrupted.");
        }
    }
}
