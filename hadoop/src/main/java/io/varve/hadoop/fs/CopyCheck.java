package io.varve.hadoop.fs;

import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.File;
import java.io.IOException;
import java.nio.file.FileVisitOption;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;

/**
 * Checks a tree before Hadoop copies it, and refuses if the copy would silently lose symlinks, special files or set-id
 * bits.
 */
public final class CopyCheck {
    private static final String LOSSY_COPIES = "fs.varve.lossy-copies";
    private static final String SPECIAL = "is a FIFO, a socket or a device";

    private final Configuration conf;
    private final boolean keepsLinks;
    private final boolean keepsSetId;
    private final PathFilter included;

    /**
     * Creates a check for one copy.
     *
     * @param keepsLinks whether the user asked to preserve attributes, in which case replacing a symlink by its target
     *     is a loss
     * @param keepsSetId whether the user asked to preserve permissions, and the copier cannot carry set-id bits
     */
    public CopyCheck(Configuration conf, boolean keepsLinks, boolean keepsSetId, PathFilter included) {
        this.conf = conf;
        this.keepsLinks = keepsLinks;
        this.keepsSetId = keepsSetId;
        this.included = included;
    }

    /**
     * A source that is neither in Varve nor local is not checked. One that is itself a symlink is followed.
     */
    public void require(Path source) throws IOException {
        if (conf.getBoolean(LOSSY_COPIES, false)) {
            return;
        }
        FileSystem holder = source.getFileSystem(conf);
        VarveFileSystem fs = VarveFileSystem.behind(holder);
        if (holder instanceof LocalFileSystem local) {
            walkLocal(local.pathToFile(source));
        } else if (fs != null) {
            fs.ask(source, (files, top) -> {
                walk(fs.cluster(), files, top);
                return top;
            });
        }
    }

    /**
     * Refuses a copy onto or into itself. Hadoop takes two spellings of this cluster for two file systems, so a
     * migration that is repeated once the old name is listed would succeed without reading the old cluster.
     *
     * @param contentsOnly whether a directory's contents go into the target, and not the directory itself
     */
    public void requireApart(Path source, Path target, boolean contentsOnly) throws IOException {
        VarveFileSystem from = VarveFileSystem.behind(source.getFileSystem(conf));
        VarveFileSystem to = VarveFileSystem.behind(target.getFileSystem(conf));
        if (from == null
                || to == null
                || from.getUri().equals(to.getUri())
                || !from.isInConfiguredCluster(to.makeQualified(target))) {
            return;
        }
        ClusterPath original = from.inCluster(source);
        ClusterPath copy = to.inCluster(target);
        // Only the root has no parent, and every target is below the root.
        if (copy.startsWith(original)
                || (copy.equals(original.parent())
                        && !(contentsOnly && from.getFileStatus(source).isDirectory()))) {
            throw new IOException(("%s and %s are both in this cluster, so that would be a copy onto or into itself."
                            + " To reach an HDFS, use a name that hdfs-authorities does not list.")
                    .formatted(from.makeQualified(source), to.makeQualified(target)));
        }
    }

    /** Hadoop takes a name that it cannot spell, or a dangling symlink, for a file that has gone, and skips it. */
    private void walkLocal(File top) throws IOException {
        if (!top.isDirectory()) {
            return;
        }
        Files.walkFileTree(top.toPath(), Set.of(FileVisitOption.FOLLOW_LINKS), Integer.MAX_VALUE, new LocalCheck());
    }

    private final class LocalCheck extends SimpleFileVisitor<java.nio.file.Path> {
        @Override
        public FileVisitResult preVisitDirectory(java.nio.file.Path directory, BasicFileAttributes attributes)
                throws IOException {
            return admits(directory) ? FileVisitResult.CONTINUE : FileVisitResult.SKIP_SUBTREE;
        }

        @Override
        public FileVisitResult visitFile(java.nio.file.Path file, BasicFileAttributes attributes) throws IOException {
            // Links are followed, so one that shows as a link leads to nothing.
            if (admits(file) && !attributes.isRegularFile()) {
                throw localLoss(file, attributes.isSymbolicLink() ? "is a symlink that leads to nothing" : SPECIAL);
            }
            return FileVisitResult.CONTINUE;
        }

        /** The copy meets the same failure, and reports it in Hadoop's words. */
        @Override
        public FileVisitResult visitFileFailed(java.nio.file.Path file, IOException failure) throws IOException {
            admits(file);
            return FileVisitResult.CONTINUE;
        }

        /** Returns false if the copy leaves the path out. */
        private boolean admits(java.nio.file.Path local) throws IOException {
            String text = local.toString();
            if (!included.accept(new Path("file", null, text))) {
                return false;
            } else if (text.contains("\uFFFD") && !(local.toFile().exists() && local.equals(local.resolve(text)))) {
                throw localLoss(local, "has a name that Java cannot decode");
            }
            return true;
        }
    }

    private static IOException localLoss(java.nio.file.Path local, String what) {
        return new IOException(("%s %s, which Hadoop cannot copy. Use 'varve fs -put' without generic options, or"
                        + " 'cp -a' to a mount; or accept the loss with -D%s=true.")
                .formatted(local, what, LOSSY_COPIES));
    }

    private record Found(ClusterPath path, Stat stat) {}

    private void walk(Cluster cluster, VarveFiles files, ClusterPath top) throws IOException {
        Set<Long> linkedDirectories = new HashSet<>();
        Deque<Found> directories = new ArrayDeque<>();
        check(files, new Found(top, Lookups.existing(files, top)), linkedDirectories, directories);
        while (!directories.isEmpty()) {
            Found directory = directories.pop();
            try {
                for (Entries all = new Entries(files.fs(), directory.stat.handle(), true); all.hasNext(); ) {
                    DirectoryEntry entry = all.next();
                    ClusterPath path = directory.path.child(entry.name());
                    Stat stat = entry.stat();
                    if (included.accept(cluster.qualified(path)) && !TempNames.isHidden(entry.name())) {
                        if (stat == null) {
                            throw FsException.of(Code.EACCES, "Permission denied.");
                        }
                        check(files, new Found(path, stat), linkedDirectories, directories);
                    }
                }
            } catch (FsException e) {
                // Report it here, since DistCp would skip a directory that it may not list, and still succeed.
                if (!Failures.isAbsence(e)) {
                    throw Failures.translate(e, directory.path);
                }
            }
        }
    }

    private void check(VarveFiles files, Found found, Set<Long> linkedDirectories, Deque<Found> directories)
            throws IOException {
        Stat stat = found.stat;
        if (stat.isSymlink()) {
            if (keepsLinks) {
                throw loss(found, "is a symlink");
            }
            stat = Lookups.find(files, found.path);
            if (stat == null) {
                throw loss(found, "is a symlink that leads to nothing in the cluster");
            }
            if (stat.isDirectory() && !linkedDirectories.add(stat.inode())) {
                return;
            }
        }
        if (!stat.isRegular() && !stat.isDirectory()) {
            throw loss(found, SPECIAL);
        }
        if (keepsSetId && SetIdPermission.isSetId(stat)) {
            throw loss(found, "is set-uid or set-gid");
        }
        if (stat.isDirectory()) {
            directories.push(new Found(found.path, stat));
        }
    }

    private static IOException loss(Found found, String what) {
        return new IOException(("%s %s, which Hadoop cannot copy. Use 'varve fs -cp -p' without generic options, or"
                        + " 'cp -a' on mounts; or accept the loss with -D%s=true.")
                .formatted(found.path, what, LOSSY_COPIES));
    }
}
