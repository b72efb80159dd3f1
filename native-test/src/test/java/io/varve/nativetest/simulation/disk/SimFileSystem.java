package io.varve.nativetest.simulation.disk;

import java.io.IOException;
import java.nio.file.FileStore;
import java.nio.file.FileSystem;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.PathMatcher;
import java.nio.file.WatchService;
import java.nio.file.attribute.UserPrincipalLookupService;
import java.nio.file.spi.FileSystemProvider;
import java.util.List;
import java.util.Set;

/** A machine's disks as one process sees them. Once it is closed, as when the process dies, every call fails. */
public final class SimFileSystem extends FileSystem {
    private final List<SimDisk> disks;
    private final boolean withFaults;
    private final FileSystemProvider provider = new SimProvider(this);
    private boolean open = true;

    /** Without faults it is for the harness, which looks at disks whatever their state. */
    public SimFileSystem(List<SimDisk> disks, boolean withFaults) {
        this.disks = disks;
        this.withFaults = withFaults;
    }

    SimDisk diskOf(Path path) throws NoSuchFileException {
        for (SimDisk disk : disks) {
            if (path.toString().startsWith(disk.mountPoint())) {
                return disk;
            }
        }
        throw new NoSuchFileException(path.toString());
    }

    void beforeRead(SimDisk disk) throws IOException {
        requireOpen();
        if (withFaults) {
            disk.beforeRead();
        }
    }

    void beforeChange(SimDisk disk, boolean needsSpace) throws IOException {
        requireOpen();
        if (withFaults) {
            disk.beforeChange(needsSpace);
        }
        // A trap may have killed the process.
        requireOpen();
    }

    private void requireOpen() throws IOException {
        if (!open) {
            throw new IOException("The process has died.");
        }
    }

    @Override
    public FileSystemProvider provider() {
        return provider;
    }

    @Override
    public Path getPath(String first, String... more) {
        return new SimPath(this, first);
    }

    @Override
    public void close() {
        open = false;
    }

    @Override
    public boolean isOpen() {
        return open;
    }

    @Override
    public boolean isReadOnly() {
        throw new UnsupportedOperationException();
    }

    @Override
    public String getSeparator() {
        throw new UnsupportedOperationException();
    }

    @Override
    public Iterable<Path> getRootDirectories() {
        throw new UnsupportedOperationException();
    }

    @Override
    public Iterable<FileStore> getFileStores() {
        throw new UnsupportedOperationException();
    }

    @Override
    public Set<String> supportedFileAttributeViews() {
        throw new UnsupportedOperationException();
    }

    @Override
    public PathMatcher getPathMatcher(String pattern) {
        throw new UnsupportedOperationException();
    }

    @Override
    public UserPrincipalLookupService getUserPrincipalLookupService() {
        throw new UnsupportedOperationException();
    }

    @Override
    public WatchService newWatchService() {
        throw new UnsupportedOperationException();
    }
}
