package io.varve.cli.fs;

import com.google.protobuf.ByteString;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Copies trees within the cluster, or between it and this machine, several files at a time. */
final class Transfer implements Closeable {
    private static final int DEFAULT_THREADS = 8;
    private static final int MAX_THREADS = 256;
    private static final int BUFFER_BYTES = 1 << 20;

    private final Invocation run;
    private final boolean overwrite;
    private final Preserved preserved;
    private final boolean move;
    private final int threads;
    private final ExecutorService copiers;
    private final Semaphore idle;
    private final Queue<ByteBuffer> buffers = new ConcurrentLinkedQueue<>();
    private final Drafts drafts = new Drafts();
    private final Progress progress;
    /** The directories from the operand down to the present one; following a symlink can lead back to one. */
    private final Set<Long> above = new HashSet<>();
    /** Directories with their copies, inner ones first, to be finished once the files in them are. */
    private final List<Map.Entry<Place, Place>> directories = new ArrayList<>();

    /** The directories that a copy within the cluster writes to; through a symlink, they can lie in the source. */
    private final Set<Long> written = new HashSet<>();
    /** Of each file with several names, by its identity: the first that was met, and its copy. */
    private final Map<Long, Map.Entry<Place.Facts, Place>> linked = new HashMap<>();

    private final Set<ByteString> operandNames = new HashSet<>();

    private volatile @Nullable Throwable fatal;

    Transfer(Invocation run, Flags flags, Preserved preserved, boolean move) {
        this.run = run;
        this.move = move;
        overwrite = flags.has("f");
        this.preserved = preserved;
        threads = flags.number("t", DEFAULT_THREADS, MAX_THREADS);
        copiers = Threads.pool("varve-copy", threads);
        idle = new Semaphore(threads);
        progress = new Progress(run.console.showsProgress);
    }

    /** Returns when the last file has been started. The target is in the directory. */
    void copy(Place source, Place directory, Place target) throws IOException {
        Place.Facts facts = source.facts();
        if (facts == null) {
            throw new PathFailure(source, PathFailure.ABSENT);
        } else if (isSameFile(source, facts, target)) {
            throw new PathFailure(source.shown() + "' to `" + target.shown(), "are identical");
        }
        if (above.isEmpty() && !operandNames.add(target.name())) {
            prepareForRepeatedName(source);
        }
        if (source.isDirectory()) {
            copyDirectory(source, facts, directory, target);
            return;
        } else if (target.exists() && (target.isDirectory() || !overwrite)) {
            throw new PathFailure(target, PathFailure.EXISTS);
        } else if (isSpecial(target)) {
            throw new PathFailure(target, "Is not a regular file");
        } else if (isSpecial(source) && (move || !above.isEmpty()) && !isMadeAnew(source, target)) {
            // A pipe that is named on purpose is read; one met in a tree might never end.
            throw new PathFailure(source, "Is not a regular file");
        }
        if (preserved.anything() && (facts.links() > 1 || linked.containsKey(facts.identity()))) {
            copyLinked(source, facts, directory, target);
            return;
        }
        progress.expect(facts.size());
        boolean anew = isMadeAnew(source, target);
        idle.acquireUninterruptibly();
        copiers.execute(() -> {
            try {
                run.attempt(target, () -> copyFile(source, facts, directory, target, anew));
            } catch (Throwable e) {
                fatal = e;
            } finally {
                idle.release();
            }
        });
        requireAlive();
    }

    void copyStream(ReadableByteChannel source, Place target) throws IOException {
        if (target.isDirectory()) {
            throw new PathFailure(target, PathFailure.DIRECTORY);
        }
        drafts.publish(target.parent(), target.name(), overwrite, draft -> pour(source, "-", draft, 0666));
    }

    /** Waits for the files. */
    void finish() throws IOException {
        awaitFiles();
        for (Map.Entry<Place, Place> pair : directories) {
            Place source = pair.getKey();
            run.attempt(pair.getValue(), () -> preserve(source, pair.getValue(), pair.getValue()));
            if (move && !run.hasFailed()) {
                run.attempt(source, source::delete);
            }
        }
    }

    @Override
    public void close() {
        copiers.shutdownNow();
        drafts.close();
        progress.close();
    }

    private void awaitFiles() throws FsException {
        idle.acquireUninterruptibly(threads);
        idle.release(threads);
        requireAlive();
    }

    /** Two operands have one target. The later goes second, as in Hadoop, and with -f replaces the earlier's copy. */
    private void prepareForRepeatedName(Place source) throws IOException {
        if (move && overwrite) {
            throw new PathFailure(source, "Would replace another source of that name, which has just been moved");
        }
        awaitFiles();
        if (overwrite) {
            linked.clear();
        }
    }

    /** Different paths can lead to it, through a symlink or a hard link. */
    private static boolean isSameFile(Place source, Place.Facts facts, Place target) {
        Place.Facts there = target.facts();
        return there != null && there.identity() == facts.identity() && source.getClass() == target.getClass();
    }

    /** Replacing one such as /dev/null would harm more than this copy. */
    private static boolean isSpecial(Place target) {
        Place.Facts facts = target.facts();
        return facts != null && !Modes.isRegular(facts.mode()) && !Modes.isSymlink(facts.mode());
    }

    private void copyDirectory(Place source, Place.Facts facts, Place directory, Place target) throws IOException {
        if (target.exists() && !target.isDirectory()) {
            throw new PathFailure(target, PathFailure.NOT_DIRECTORY);
        } else if (written.contains(facts.identity())) {
            throw new PathFailure(source, "Is a part of the copy itself");
        } else if (!above.add(facts.identity())) {
            throw new PathFailure(source, "Leads back to a directory above it");
        }
        try {
            Place made;
            try {
                made = target.exists() ? target : target.makeDirectory(preserved.permissions() ? 0700 : 0777);
            } catch (IOException e) {
                throw PathFailure.of(target.shown(), e);
            }
            if (source instanceof Item && made instanceof Item copy) {
                written.add(copy.stat().inode());
            }
            if (move) {
                directory.sync();
            }
            source.forEachChild(child -> run.attempt(child, () -> copy(child, made, made.child(child.name()))));
            if (preserved.anything() || move) {
                directories.add(Map.entry(source, made));
            }
        } finally {
            above.remove(facts.identity());
        }
    }

    /** A FIFO, a socket or a device. Java cannot make one on this machine, and {@code -put} reads one that it is given. */
    private boolean isMadeAnew(Place source, Place target) {
        return isSpecial(source)
                && target instanceof Item
                && (source instanceof Item || (preserved.anything() && !above.isEmpty()));
    }

    /** On this thread, so that the first name is there before the next is linked to it. */
    private void copyLinked(Place source, Place.Facts facts, Place directory, Place target) throws IOException {
        Map.Entry<Place.Facts, Place> first = linked.get(facts.identity());
        if (first == null || !first.getKey().sameContentAs(facts)) {
            progress.expect(facts.size());
            copyFile(source, facts, directory, target, isMadeAnew(source, target));
            linked.put(facts.identity(), Map.entry(facts, target.lookAgain()));
        } else if (!first.getValue().shown().equals(target.shown())) {
            drafts.publish(directory, target.name(), overwrite, draft -> draft.makeHardLink(first.getValue()));
            removeIfMoved(source, facts, directory);
        }
    }

    private void copyFile(Place source, Place.Facts facts, Place directory, Place target, boolean anew)
            throws IOException {
        int permissions = preserved.permissions() ? 0600 : 0666;
        AtomicBoolean whole = new AtomicBoolean(true);
        drafts.publish(directory, target.name(), overwrite, draft -> {
            if (Modes.isSymlink(facts.mode())) {
                draft.makeLink(source.linkTarget());
            } else if (anew && draft instanceof Item special) {
                // Others must not gain the use of a device.
                special.makeSpecial(facts, facts.mode() & permissions);
            } else {
                try (ReadableByteChannel content = open(source)) {
                    pour(content, source.shown(), draft, permissions);
                }
            }
            if (preserved.anything()) {
                whole.set(preserve(source, draft.lookAgain(), target));
            }
        });
        if (whole.get()) {
            removeIfMoved(source, facts, directory);
        }
    }

    /** Reports, and returns false, if the copy is not as like its source as was asked. */
    private boolean preserve(Place source, Place copy, Place target) throws IOException {
        boolean whole = preserved.apply(source, copy);
        if (!whole) {
            run.fail(new PathFailure(
                    target, "Copied without its set-uid or set-gid bit, which needs the original's owner and group"));
        }
        return whole;
    }

    private void removeIfMoved(Place source, Place.Facts facts, Place directory) throws IOException {
        if (move) {
            directory.sync();
            // Through a mount, the source's name may by now be that of the copy itself.
            Place.Facts now = source.lookAgain().facts();
            if (now == null || !now.sameContentAs(facts)) {
                throw new PathFailure(source, "Changed while it was copied, and so was not removed");
            }
            run.attempt(source, source::delete);
        }
    }

    private static ReadableByteChannel open(Place source) throws PathFailure {
        try {
            return source.read();
        } catch (IOException e) {
            throw PathFailure.of(source.shown(), e);
        }
    }

    private void pour(ReadableByteChannel source, String sourceName, Place draft, int permissions) throws IOException {
        ByteBuffer spare = buffers.poll();
        ByteBuffer buffer = spare != null ? spare : ByteBuffer.allocateDirect(BUFFER_BYTES);
        try (Place.Sink sink = drafts.create(draft, permissions)) {
            while (fill(buffer, source, sourceName, sink)) {
                progress.advance(buffer.remaining());
                sink.write(buffer);
            }
        } finally {
            buffers.add(buffer);
        }
    }

    private boolean fill(ByteBuffer buffer, ReadableByteChannel source, String name, Place.Sink sink)
            throws IOException {
        long hole;
        boolean more;
        try {
            hole = source instanceof Place.SparseChannel sparse ? sparse.skipHole() : 0;
            more = source.read(buffer.clear()) >= 0;
        } catch (IOException e) {
            throw PathFailure.of(name, e);
        }
        if (hole > 0) {
            progress.advance(hole);
            sink.skip(hole);
        }
        buffer.flip();
        return more;
    }

    private void requireAlive() throws FsException {
        Throwable failure = fatal;
        if (failure instanceof RuntimeException bug) {
            throw bug;
        } else if (failure != null) {
            throw FsException.from(failure);
        }
    }
}
