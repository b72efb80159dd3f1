package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.NoSuchElementException;
import java.util.function.Function;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.fs.RemoteIterator;

/**
 * The statuses of a directory's entries, or of a single file, fetched a page at a time. Hadoop's programs do not expect
 * symlinks, so one is shown with its target's status, and left out if it dangles.
 */
final class Listing<T> implements RemoteIterator<T> {
    private final Cluster cluster;
    private final ClusterPath path;
    private final Function<ClusterPath, Path> spelling;
    private final boolean withSymlinks;
    private final PathFilter filter;
    private final Describer<T> describer;
    private final Deque<T> ready = new ArrayDeque<>();
    private final Handle directory;
    private ByteString after = ByteString.EMPTY;
    private boolean last;

    interface Describer<T> {
        T describe(VarveFs fs, Path path, Stat stat) throws IOException;
    }

    Listing(
            Cluster cluster,
            ClusterPath path,
            Function<ClusterPath, Path> spelling,
            boolean withSymlinks,
            PathFilter filter,
            Describer<T> describer)
            throws IOException {
        this.withSymlinks = withSymlinks;
        this.cluster = cluster;
        this.path = path;
        this.spelling = spelling;
        this.filter = filter;
        this.describer = describer;
        Stat stat = cluster.call(path, files -> Lookups.existing(files, path));
        directory = stat.handle();
        last = !stat.isDirectory();
        cluster.run(path, last ? files -> add(files, path, stat) : this::fetch);
    }

    @Override
    public boolean hasNext() throws IOException {
        while (ready.isEmpty() && !last) {
            cluster.run(path, this::fetch);
        }
        return !ready.isEmpty();
    }

    @Override
    public T next() throws IOException {
        if (!hasNext()) {
            throw new NoSuchElementException("No more entries in " + path);
        }
        return ready.remove();
    }

    private void fetch(VarveFiles files) throws IOException {
        DirectoryPage page = files.fs().list(directory, after, true);
        for (DirectoryEntry entry : page.entries()) {
            Stat stat = entry.stat();
            if (stat == null) {
                throw FsException.of(Code.EACCES, "Permission denied.");
            }
            if (!TempNames.isHidden(entry.name()) && (withSymlinks || !stat.isSymlink())) {
                add(files, path.child(entry.name()), stat);
            }
            after = entry.name();
        }
        last = page.last();
    }

    private void add(VarveFiles files, ClusterPath entry, Stat stat) throws IOException {
        try {
            Stat target = stat.isSymlink() ? Lookups.find(files, entry) : stat;
            Path spelt = spelling.apply(entry);
            if (target != null && filter.accept(spelt)) {
                ready.add(describer.describe(files.fs(), spelt, target));
            }
        } catch (FsException e) {
            // Skip an entry that has just been deleted, or a symlink whose target the caller may not access.
            if (!Failures.isAbsence(e) && !(stat.isSymlink() && e.code() == Code.EACCES)) {
                throw e;
            }
        }
    }
}
