package io.varve.nativetest.simulation.disk;

import io.varve.nativetest.simulation.disk.SimDisk.Folder;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Proxy;
import java.net.URI;
import java.nio.channels.FileChannel;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.AccessMode;
import java.nio.file.CopyOption;
import java.nio.file.DirectoryStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileStore;
import java.nio.file.FileSystem;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.FileAttributeView;
import java.nio.file.attribute.FileStoreAttributeView;
import java.nio.file.attribute.FileTime;
import java.nio.file.spi.FileSystemProvider;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The calls of {@link Files} that the servers make. */
final class SimProvider extends FileSystemProvider {
    private final SimFileSystem system;

    private record Attributes(
            boolean isDirectory,
            boolean isRegularFile,
            long size,
            boolean isSymbolicLink,
            boolean isOther,
            Object fileKey,
            FileTime lastModifiedTime,
            FileTime lastAccessTime,
            FileTime creationTime)
            implements BasicFileAttributes {}

    SimProvider(SimFileSystem system) {
        this.system = system;
    }

    @Override
    public FileChannel newFileChannel(Path path, Set<? extends OpenOption> options, FileAttribute<?>... attributes)
            throws IOException {
        SimDisk disk = system.diskOf(path);
        Folder folder = findFolder(path);
        if (folder != null) {
            return new SimChannel(system, disk, null, folder::sync);
        }
        Folder parent = parentOf(path);
        SimFile file = parent.files.get(name(path));
        boolean exclusive = options.contains(StandardOpenOption.CREATE_NEW);
        if (file != null && exclusive) {
            throw new FileAlreadyExistsException(path.toString());
        }
        if (file == null && (exclusive || options.contains(StandardOpenOption.CREATE))) {
            system.beforeChange(disk, true);
            disk.beforeCreating();
            file = new SimFile();
            parent.set(name(path), file);
        } else if (file == null) {
            throw new NoSuchFileException(path.toString());
        } else if (options.contains(StandardOpenOption.TRUNCATE_EXISTING)) {
            system.beforeChange(disk, false);
            file.truncate(0);
        }
        return new SimChannel(system, disk, file, file::sync);
    }

    @Override
    public SeekableByteChannel newByteChannel(
            Path path, Set<? extends OpenOption> options, FileAttribute<?>... attributes) throws IOException {
        return newFileChannel(path, options);
    }

    @Override
    public OutputStream newOutputStream(Path path, OpenOption... options) throws IOException {
        OutputStream out = super.newOutputStream(path, options);
        if (name(path).equals("ballast")) {
            // The meta server's reserve of space is 24 MiB that nothing reads.
            return OutputStream.nullOutputStream();
        }
        return out;
    }

    @Override
    public DirectoryStream<Path> newDirectoryStream(Path path, DirectoryStream.Filter<? super Path> filter)
            throws IOException {
        List<Path> files =
                requireFolder(path).files.keySet().stream().map(path::resolve).toList();
        return new DirectoryStream<>() {
            @Override
            public Iterator<Path> iterator() {
                return files.iterator();
            }

            @Override
            public void close() {}
        };
    }

    @Override
    public void createDirectory(Path path, FileAttribute<?>... attributes) throws IOException {
        if (findFolder(path) != null) {
            throw new FileAlreadyExistsException(path.toString());
        }
        system.diskOf(path).folders().put(path.toString(), new Folder());
    }

    @Override
    public void delete(Path path) throws IOException {
        if (!deleteIfExists(path)) {
            throw new NoSuchFileException(path.toString());
        }
    }

    @Override
    public boolean deleteIfExists(Path path) throws IOException {
        Folder parent = parentOf(path);
        if (!parent.files.containsKey(name(path))) {
            return false;
        }
        system.beforeChange(system.diskOf(path), false);
        parent.set(name(path), null);
        return true;
    }

    @Override
    public void move(Path source, Path target, CopyOption... options) throws IOException {
        SimFile file = requireFile(source);
        Folder from = parentOf(source);
        Folder to = parentOf(target);
        system.beforeChange(system.diskOf(source), false);
        if (from == to) {
            from.rename(name(source), name(target));
        } else {
            from.set(name(source), null);
            to.set(name(target), file);
        }
    }

    @Override
    public void checkAccess(Path path, AccessMode... modes) throws IOException {
        readAttributes(path, BasicFileAttributes.class);
    }

    @Override
    public <A extends BasicFileAttributes> A readAttributes(Path path, Class<A> type, LinkOption... options)
            throws IOException {
        boolean folder = findFolder(path) != null;
        return type.cast(new Attributes(
                folder, !folder, folder ? 0 : requireFile(path).size(), false, false, null, null, null, null));
    }

    @Override
    public Map<String, Object> readAttributes(Path path, String attributes, LinkOption... options) throws IOException {
        return Map.of("dev", system.diskOf(path).mountPoint());
    }

    @Override
    public <V extends FileAttributeView> V getFileAttributeView(Path path, Class<V> type, LinkOption... options) {
        // Modes are only ever set, and are not kept.
        return type.cast(Proxy.newProxyInstance(null, new Class<?>[] {type}, (view, method, arguments) -> null));
    }

    @Override
    public FileStore getFileStore(Path path) throws IOException {
        return new Space(system.diskOf(path));
    }

    @Override
    public String getScheme() {
        throw new UnsupportedOperationException();
    }

    @Override
    public FileSystem newFileSystem(URI uri, Map<String, ?> environment) {
        throw new UnsupportedOperationException();
    }

    @Override
    public FileSystem getFileSystem(URI uri) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Path getPath(URI uri) {
        throw new UnsupportedOperationException();
    }

    @Override
    public void copy(Path source, Path target, CopyOption... options) {
        throw new UnsupportedOperationException();
    }

    @Override
    public boolean isSameFile(Path one, Path other) {
        throw new UnsupportedOperationException();
    }

    @Override
    public boolean isHidden(Path path) {
        throw new UnsupportedOperationException();
    }

    @Override
    public void setAttribute(Path path, String attribute, Object value, LinkOption... options) {
        throw new UnsupportedOperationException();
    }

    private Folder findFolder(Path path) throws IOException {
        SimDisk disk = system.diskOf(path);
        system.beforeRead(disk);
        return disk.folders().get(path.toString());
    }

    private Folder requireFolder(Path path) throws IOException {
        Folder folder = findFolder(path);
        if (folder == null) {
            throw new NoSuchFileException(path.toString());
        }
        return folder;
    }

    private Folder parentOf(Path path) throws IOException {
        return requireFolder(path.getParent());
    }

    private SimFile requireFile(Path path) throws IOException {
        SimFile file = parentOf(path).files.get(name(path));
        if (file == null) {
            throw new NoSuchFileException(path.toString());
        }
        return file;
    }

    private static String name(Path path) {
        return path.getFileName().toString();
    }

    private final class Space extends FileStore {
        private final SimDisk disk;

        Space(SimDisk disk) {
            this.disk = disk;
        }

        @Override
        public long getTotalSpace() {
            return SimDisk.CAPACITY_BYTES;
        }

        @Override
        public long getUsableSpace() throws IOException {
            system.beforeRead(disk);
            return disk.usableBytes();
        }

        @Override
        public String name() {
            throw new UnsupportedOperationException();
        }

        @Override
        public String type() {
            throw new UnsupportedOperationException();
        }

        @Override
        public boolean isReadOnly() {
            throw new UnsupportedOperationException();
        }

        @Override
        public long getUnallocatedSpace() {
            throw new UnsupportedOperationException();
        }

        @Override
        public boolean supportsFileAttributeView(Class<? extends FileAttributeView> type) {
            throw new UnsupportedOperationException();
        }

        @Override
        public boolean supportsFileAttributeView(String name) {
            throw new UnsupportedOperationException();
        }

        @Override
        public <V extends FileStoreAttributeView> V getFileStoreAttributeView(Class<V> type) {
            throw new UnsupportedOperationException();
        }

        @Override
        public Object getAttribute(String attribute) {
            throw new UnsupportedOperationException();
        }
    }
}
