package io.varve.cli.fs;

import com.google.protobuf.ByteString;
import io.varve.cli.common.Arguments;
import io.varve.cli.common.RawPaths;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.identity.LocalUsers;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.ReadableByteChannel;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.BasicFileAttributeView;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A path on this machine. */
final class LocalItem implements Place {
    private final Namespace names;
    private final String shown;
    private final Path path;
    private final boolean follow;
    private final boolean followBelow;
    private final @Nullable Facts facts;

    private LocalItem(Namespace names, String shown, Path path, boolean follow) throws IOException {
        this(names, shown, path, follow, follow);
    }

    private LocalItem(Namespace names, String shown, Path path, boolean follow, boolean followBelow)
            throws IOException {
        this.names = names;
        this.followBelow = followBelow;
        this.shown = shown;
        this.path = path;
        this.follow = follow;
        try {
            facts = describe(path, follow);
        } catch (IOException e) {
            throw PathFailure.of(shown, e);
        }
    }

    /** Takes a path or a {@code file:} URI; {@code follow} says whether symlinks at and below it stand for their targets. */
    static LocalItem find(Namespace names, String operand, boolean follow) throws IOException {
        String plain = operand.startsWith("file:/") ? operand.substring("file:".length()) : operand;
        // The JVM's own idea of the working directory has lost any bytes that are not UTF-8.
        Path here = Files.readSymbolicLink(Path.of("/proc/self/cwd"));
        return new LocalItem(names, operand, here.resolve(RawPaths.of(Arguments.bytes(plain))), follow);
    }

    /** The same, but the symlinks in its tree are themselves. */
    LocalItem keepingLinksBelow() throws IOException {
        return new LocalItem(names, shown, path, follow, false);
    }

    /** The same, but from here down symlinks are themselves. */
    LocalItem followedOnlyHere() throws IOException {
        return new LocalItem(names, shown, isDirectory() ? path.toRealPath() : path, false);
    }

    private static @Nullable Facts describe(Path path, boolean follow) throws IOException {
        Map<String, Object> of;
        try {
            LinkOption[] options = follow ? new LinkOption[0] : new LinkOption[] {LinkOption.NOFOLLOW_LINKS};
            of = Files.readAttributes(
                    path, "unix:dev,ino,nlink,rdev,mode,uid,gid,size,lastAccessTime,lastModifiedTime", options);
        } catch (NoSuchFileException e) {
            return null;
        }
        return new Facts(
                Long.reverse(number(of, "dev")) ^ number(of, "ino"),
                (int) number(of, "mode"),
                (int) number(of, "uid"),
                (int) number(of, "gid"),
                number(of, "size"),
                number(of, "lastAccessTime"),
                number(of, "lastModifiedTime"),
                (int) number(of, "nlink"),
                number(of, "rdev"));
    }

    private static long number(Map<String, Object> attributes, String name) {
        Object value = Objects.requireNonNull(attributes.get(name));
        return value instanceof FileTime time ? time.to(TimeUnit.NANOSECONDS) : ((Number) value).longValue();
    }

    @Override
    public String shown() {
        return shown;
    }

    @Override
    public ByteString name() {
        Path name = path.normalize().getFileName();
        return name == null ? ByteString.EMPTY : RawPaths.bytesOf(name);
    }

    @Override
    public @Nullable Facts facts() {
        return facts;
    }

    @Override
    public @Nullable ClusterPath inCluster() throws IOException {
        return names.throughMount(Arguments.text(bytes(path)));
    }

    @Override
    public Place lookAgain() throws IOException {
        return new LocalItem(names, shown, path, follow, followBelow);
    }

    @Override
    public Place parent() throws IOException {
        int slash = shown.lastIndexOf('/');
        String above = slash < 0 ? "." : shown.substring(0, Math.max(1, slash));
        return new LocalItem(names, above, Objects.requireNonNullElse(path.getParent(), path), true).followedOnlyHere();
    }

    @Override
    public Place child(ByteString name) throws IOException {
        String text = Arguments.text(name);
        String below = shown.equals(".") ? text : shown.endsWith("/") ? shown + text : shown + "/" + text;
        return new LocalItem(names, below, path.resolve(RawPaths.of(name)), followBelow);
    }

    @Override
    public void forEachChild(Visitor visitor) throws IOException {
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(path)) {
            IOException unreadable = null;
            for (Path entry : entries) {
                Place child;
                try {
                    child = child(RawPaths.bytesOf(entry.getFileName()));
                } catch (IOException e) {
                    // One bad symlink must not cost its siblings their turn.
                    unreadable = e;
                    continue;
                }
                visitor.visit(child);
            }
            if (unreadable != null) {
                throw unreadable;
            }
        } catch (DirectoryIteratorException e) {
            throw PathFailure.of(shown, Objects.requireNonNull(e.getCause()));
        }
    }

    @Override
    public ReadableByteChannel read() throws IOException {
        return FileChannel.open(path);
    }

    @Override
    public ByteString linkTarget() throws IOException {
        return bytes(Files.readSymbolicLink(path));
    }

    @Override
    public Sink create(int permissions) throws IOException {
        FileChannel file = FileChannel.open(
                path, Set.of(StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE), asAttribute(permissions));
        return new Sink() {
            @Override
            public void write(ByteBuffer bytes) throws IOException {
                while (bytes.hasRemaining()) {
                    file.write(bytes);
                }
            }

            @Override
            public void skip(long bytes) throws IOException {
                file.position(file.position() + bytes);
            }

            @Override
            public void close() throws IOException {
                try (file) {
                    // A channel cannot lengthen a file but by writing.
                    if (file.size() < file.position()) {
                        file.write(ByteBuffer.allocate(1), file.position() - 1);
                    }
                    file.force(true);
                }
            }
        };
    }

    @Override
    public void makeLink(ByteString target) throws IOException {
        Path to = RawPaths.of(target);
        Files.createSymbolicLink(path, to.toString().isEmpty() ? Path.of(".") : to);
    }

    @Override
    public Place makeDirectory(int permissions) throws IOException {
        Files.createDirectory(path, asAttribute(permissions));
        return lookAgain();
    }

    @Override
    public void makeHardLink(Place existing) throws IOException {
        Files.createLink(path, ((LocalItem) existing).path);
    }

    @Override
    public void setOwner(int uid, int gid) throws IOException {
        try {
            Files.setAttribute(path, "unix:gid", gid, LinkOption.NOFOLLOW_LINKS);
            Files.setAttribute(path, "unix:uid", uid, LinkOption.NOFOLLOW_LINKS);
        } catch (FileSystemException e) {
            if (LocalUsers.self().getUid() == 0) {
                throw e;
            }
        }
    }

    @Override
    public void setPermissions(int permissions) throws IOException {
        Files.setAttribute(path, "unix:mode", permissions, LinkOption.NOFOLLOW_LINKS);
    }

    @Override
    public void setTimes(long atimeNanos, long mtimeNanos) throws IOException {
        Files.getFileAttributeView(path, BasicFileAttributeView.class, LinkOption.NOFOLLOW_LINKS)
                .setTimes(
                        FileTime.from(mtimeNanos, TimeUnit.NANOSECONDS),
                        FileTime.from(atimeNanos, TimeUnit.NANOSECONDS),
                        null);
    }

    @Override
    public void renameTo(ByteString name, boolean replace) throws IOException {
        Path target = path.resolveSibling(RawPaths.of(name));
        if (replace) {
            Files.move(path, target, StandardCopyOption.ATOMIC_MOVE);
        } else {
            // It looks and then renames, so two copiers could both find the name free.
            synchronized (LocalItem.class) {
                Files.move(path, target);
            }
        }
    }

    @Override
    public void sync() throws IOException {
        try (FileChannel directory = FileChannel.open(path)) {
            directory.force(true);
        }
    }

    @Override
    public void delete() throws IOException {
        Files.delete(path);
    }

    private static ByteString bytes(Path path) {
        List<ByteString> names = new ArrayList<>();
        path.forEach(name -> names.add(RawPaths.bytesOf(name)));
        return new ClusterPath(names).toBytes().substring(path.isAbsolute() ? 0 : 1);
    }

    private static FileAttribute<Set<PosixFilePermission>> asAttribute(int permissions) {
        StringBuilder letters = new StringBuilder();
        for (int bit = 0; bit < 9; bit++) {
            letters.append((permissions & (0400 >> bit)) != 0 ? "rwx".charAt(bit % 3) : '-');
        }
        return PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString(letters.toString()));
    }
}
