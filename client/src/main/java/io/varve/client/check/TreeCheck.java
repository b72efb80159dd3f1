package io.varve.client.check;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Limits;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** Checks the files of a tree in parallel, and reports its entries in the order of the walk. */
public final class TreeCheck {
    private static final int THREADS = 8;
    private static final int MAX_WAITING = 256;

    private final VarveFs fs;
    private final FileCheck check;

    public interface Listener {
        void report(Entry entry) throws IOException;
    }

    /** Whatever is not a regular file counts as whole. */
    public static final class Entry {
        private final TreeWalk.Place place;
        private final @Nullable Stat stat;
        private final RangeSet<Long> atRisk = TreeRangeSet.create();
        private final RangeSet<Long> lost = TreeRangeSet.create();
        private Finding finding;

        private Entry(TreeWalk.Place place, @Nullable Stat stat) {
            this.place = place;
            this.stat = stat;
            finding = stat == null ? Finding.DENIED : Finding.WHOLE;
        }

        public ClusterPath path() {
            return place.path();
        }

        /** Null in the second report of a directory, which says that it may not be listed. */
        public @Nullable Stat stat() {
            return stat;
        }

        public Finding finding() {
            return finding;
        }

        /** The file's bytes that lack a copy or a part, yet can be read. */
        public RangeSet<Long> atRisk() {
            return atRisk;
        }

        /** The ranges of the file that cannot be read whole. */
        public RangeSet<Long> lost() {
            return lost;
        }
    }

    /** With {@code verify}, every copy is also read from its disk. */
    public TreeCheck(VarveClient client, VarveFs fs, boolean verify) {
        this.fs = fs;
        check = new FileCheck(client, fs, verify);
    }

    public void run(ClusterPath top, boolean withSnapshots, Listener listener) throws IOException {
        Deque<Future<Entry>> waiting = new ArrayDeque<>();
        ExecutorService checkers = Threads.pool("varve-fsck", THREADS);
        try {
            TreeWalk.walk(
                    fs, top, new VarveFiles(fs, Limits.ROOT_INODE).stat(top), withSnapshots, new TreeWalk.Visitor() {
                        @Override
                        public void entry(TreeWalk.Place place, Stat stat) throws IOException {
                            Entry entry = new Entry(place, stat);
                            add(
                                    stat.isRegular()
                                            ? checkers.submit(() -> checked(entry, stat))
                                            : CompletableFuture.completedFuture(entry));
                        }

                        @Override
                        public void denied(TreeWalk.Place place) throws IOException {
                            add(CompletableFuture.completedFuture(new Entry(place, null)));
                        }

                        private void add(Future<Entry> entry) throws IOException {
                            waiting.add(entry);
                            if (waiting.size() > MAX_WAITING) {
                                listener.report(Waits.await(waiting.remove()));
                            }
                        }
                    });
            while (!waiting.isEmpty()) {
                listener.report(Waits.await(waiting.remove()));
            }
        } finally {
            checkers.shutdownNow();
        }
    }

    private Entry checked(Entry entry, Stat file) throws FsException {
        entry.finding = check.of(
                file,
                (start, end, finding) -> (finding.kind() == Finding.Kind.LOST ? entry.lost : entry.atRisk)
                        .add(Range.closedOpen(start, end)));
        return entry;
    }
}
