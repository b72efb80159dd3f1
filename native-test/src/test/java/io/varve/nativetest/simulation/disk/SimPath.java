package io.varve.nativetest.simulation.disk;

import java.io.File;
import java.net.URI;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.WatchEvent;
import java.nio.file.WatchKey;
import java.nio.file.WatchService;

/** An absolute path without dots or links, or a bare name. Only what the servers use is implemented. */
record SimPath(SimFileSystem getFileSystem, String text) implements Path {
    @Override
    public boolean isAbsolute() {
        return text.startsWith("/");
    }

    @Override
    public SimPath getFileName() {
        return new SimPath(getFileSystem, text.substring(text.lastIndexOf('/') + 1));
    }

    @Override
    public SimPath getParent() {
        int slash = text.lastIndexOf('/');
        return slash < 0 ? null : new SimPath(getFileSystem, text.substring(0, slash));
    }

    @Override
    public Path resolve(Path other) {
        return other.isAbsolute() ? other : new SimPath(getFileSystem, text + "/" + other);
    }

    @Override
    public Path normalize() {
        return this;
    }

    @Override
    public Path toAbsolutePath() {
        return this;
    }

    @Override
    public Path toRealPath(LinkOption... options) {
        return this;
    }

    @Override
    public int compareTo(Path other) {
        return text.compareTo(other.toString());
    }

    /** Ratis asks one for a checkpoint's size, which nothing in the simulation reads. */
    @Override
    public File toFile() {
        return new File(text) {
            @Override
            public long length() {
                return 0;
            }
        };
    }

    @Override
    public String toString() {
        return text;
    }

    @Override
    public Path getRoot() {
        throw new UnsupportedOperationException();
    }

    @Override
    public int getNameCount() {
        throw new UnsupportedOperationException();
    }

    @Override
    public Path getName(int index) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Path subpath(int begin, int end) {
        throw new UnsupportedOperationException();
    }

    @Override
    public boolean startsWith(Path other) {
        throw new UnsupportedOperationException();
    }

    @Override
    public boolean endsWith(Path other) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Path relativize(Path other) {
        throw new UnsupportedOperationException();
    }

    @Override
    public URI toUri() {
        throw new UnsupportedOperationException();
    }

    @Override
    public WatchKey register(WatchService watcher, WatchEvent.Kind<?>[] events, WatchEvent.Modifier... modifiers) {
        throw new UnsupportedOperationException();
    }
}
