package io.varve.protocol.daemon;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A daemon's folder: locked while it runs, and labelled with the role, format version and cluster that it holds. */
public final class DataFolder implements AutoCloseable {
    private static final String LABEL = "varve.label";
    private static final String LOCK = "varve.lock";
    /**
     * The folders that this process has locked. Closing any descriptor of a file releases its POSIX lock, so a second
     * one must never be opened.
     */
    private static final Set<Path> HELD = ConcurrentHashMap.newKeySet();

    private final Path path;
    private final FileChannel lock;
    private final Properties label = new Properties();

    private DataFolder(Path path, FileChannel lock) {
        this.path = path;
        this.lock = lock;
    }

    /** Creates and labels the folder if it is absent or empty, and makes it accessible only to its owner. */
    public static DataFolder open(Path folder, String role, int format, UUID cluster) throws IOException {
        DurableFiles.createFolders(folder);
        Path path = folder.toRealPath();
        requireOursOrEmpty(path);
        if (!HELD.add(path)) {
            throw inUse(path);
        }
        DataFolder opened = null;
        try {
            opened = new DataFolder(
                    path, FileChannel.open(path.resolve(LOCK), StandardOpenOption.CREATE, StandardOpenOption.WRITE));
            if (opened.lock.tryLock() == null) {
                throw inUse(path);
            }
            opened.checkLabel(role, Integer.toString(format), cluster.toString());
            return opened;
        } catch (IOException e) {
            if (opened != null) {
                opened.lock.close();
            }
            HELD.remove(path);
            throw e;
        }
    }

    public Path path() {
        return path;
    }

    /** A property that the daemon keeps in the label, such as its own id. */
    public synchronized @Nullable String get(String key) {
        return label.getProperty(key);
    }

    public synchronized void put(Map<String, String> facts) throws IOException {
        label.putAll(facts);
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        label.store(bytes, "Varve keeps its data in this folder. Do not edit.");
        DurableFiles.replace(path.resolve(LABEL), bytes.toByteArray());
    }

    @Override
    public void close() throws IOException {
        lock.close();
        HELD.remove(path);
    }

    private void checkLabel(String role, String format, String cluster) throws IOException {
        if (!Files.exists(path.resolve(LABEL))) {
            Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwx------"));
            put(Map.of("role", role, "format", format, "cluster", cluster));
            return;
        }
        // A process that was killed may have replaced the label without syncing its name.
        DurableFiles.sync(path);
        try (InputStream in = Files.newInputStream(path.resolve(LABEL))) {
            label.load(in);
        }
        Map<String, String> wanted = Map.of("cluster", cluster, "role", role, "format", format);
        for (String key : new String[] {"cluster", "role", "format"}) {
            if (!String.valueOf(get(key)).equals(wanted.get(key))) {
                throw FsException.of(
                        Code.EINVAL,
                        "The data folder %s is from another %s (%s, not %s); nothing in it was changed.",
                        path,
                        key,
                        get(key),
                        wanted.get(key));
            }
        }
    }

    private static void requireOursOrEmpty(Path path) throws IOException {
        if (Files.exists(path.resolve(LABEL))) {
            return;
        }
        try (Stream<Path> entries = Files.list(path)) {
            if (entries.map(entry -> entry.getFileName().toString())
                    .anyMatch(name -> !name.equals("lost+found") && !name.equals(LOCK) && !name.contains(LABEL))) {
                throw FsException.of(
                        Code.ENOTEMPTY, "The data folder %s holds files but no %s; choose an empty one.", path, LABEL);
            }
        }
    }

    private static FsException inUse(Path path) {
        return FsException.of(Code.EBUSY, "The data folder %s is in use by another Varve process.", path);
    }
}
