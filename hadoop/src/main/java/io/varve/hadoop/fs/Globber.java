package io.varve.hadoop.fs;

import com.google.common.base.Splitter;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.GlobExpander;
import org.apache.hadoop.fs.GlobFilter;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.fs.RemoteIterator;
import org.jspecify.annotations.Nullable;

/** Expands a Hadoop glob. Hadoop's own Globber fails on a name with a colon, which it takes for a URI scheme. */
final class Globber {
    private final FileSystem fs;
    private boolean sawWildcard;

    Globber(FileSystem fs) {
        this.fs = fs;
    }

    /** In order of their paths. Null, as Hadoop's shell expects, for a plain path that does not exist. */
    FileStatus @Nullable [] glob(Path pattern, PathFilter filter) throws IOException {
        Path root = new Path(fs.makeQualified(pattern), "/");
        List<String> alternatives = GlobExpander.expand(pattern.toUri().getPath());
        List<FileStatus> matches = new ArrayList<>();
        for (String alternative : alternatives) {
            Path absolute = fs.makeQualified(new Path(null, null, alternative.isEmpty() ? "." : alternative));
            List<String> names = Splitter.on('/')
                    .omitEmptyStrings()
                    .splitToList(absolute.toUri().getPath());
            matches.addAll(match(root, names));
        }
        matches.removeIf(match -> !filter.accept(match.getPath()));
        matches.sort(Comparator.comparing(FileStatus::getPath));
        return matches.isEmpty() && !sawWildcard && alternatives.size() <= 1
                ? null
                : matches.toArray(FileStatus[]::new);
    }

    private List<FileStatus> match(Path root, List<String> names) throws IOException {
        List<FileStatus> reached = new ArrayList<>(List.of(fs.getFileStatus(root)));
        for (String name : names) {
            GlobFilter wanted = new GlobFilter(name);
            sawWildcard |= wanted.hasPattern();
            List<FileStatus> directories =
                    reached.stream().filter(FileStatus::isDirectory).toList();
            reached.clear();
            for (FileStatus directory : directories) {
                reached.addAll(children(directory.getPath(), name, wanted));
            }
        }
        return reached;
    }

    private List<FileStatus> children(Path directory, String name, GlobFilter wanted) throws IOException {
        try {
            if (!wanted.hasPattern()) {
                Path plain = new Path(null, null, name.replaceAll("(?s)\\\\(.)", "$1"));
                return List.of(fs.getFileStatus(new Path(directory, plain)));
            }
            List<FileStatus> matches = new ArrayList<>();
            for (RemoteIterator<FileStatus> all = fs.listStatusIterator(directory); all.hasNext(); ) {
                FileStatus child = all.next();
                if (wanted.accept(child.getPath())) {
                    matches.add(child);
                }
            }
            return matches;
        } catch (FileNotFoundException absent) {
            return List.of();
        }
    }
}
