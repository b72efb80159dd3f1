package io.varve.nativetest.simulation.disk;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.random.RandomGenerator;

/**
 * One file system's content, which outlasts its machine's processes. A power cut keeps what was synced, any of a file's
 * other sectors, and a prefix of each folder's unsynced changes of names. Folders themselves are durable at once.
 */
public final class SimDisk {
    static final long CAPACITY_BYTES = 4L << 30;

    private final String mountPoint;
    private final RandomGenerator random;
    private final Map<String, Folder> folders = new HashMap<>();
    private long usableBytes = CAPACITY_BYTES;
    private Runnable onFull;
    private Trap trap;
    private int changesBeforeTrap;
    private boolean broken;
    private boolean outOfInodes;
    private boolean gaveErrors;

    /** Runs in place of a change, which fails if this throws. */
    public interface Trap {
        void spring() throws IOException;
    }

    static final class Folder {
        final Map<String, SimFile> files = new LinkedHashMap<>();
        private final Deque<Runnable> undo = new ArrayDeque<>();

        /** A null file takes the name away. */
        void set(String name, SimFile file) {
            SimFile old = put(name, file);
            undo.push(() -> put(name, old));
        }

        void rename(String from, String to) {
            SimFile file = put(from, null);
            SimFile old = put(to, file);
            undo.push(() -> {
                put(to, old);
                put(from, file);
            });
        }

        void sync() {
            undo.clear();
        }

        private SimFile put(String name, SimFile file) {
            return file == null ? files.remove(name) : files.put(name, file);
        }
    }

    public SimDisk(String mountPoint, RandomGenerator random) {
        this.mountPoint = mountPoint;
        this.random = random;
        wipe();
    }

    public String mountPoint() {
        return mountPoint;
    }

    /** Returns whether anything was not synced. */
    public boolean losePower() {
        boolean unsynced = false;
        for (Folder folder : folders.values()) {
            unsynced |= !folder.undo.isEmpty();
            for (int lost = random.nextInt(folder.undo.size() + 1); lost > 0; lost--) {
                folder.undo.pop().run();
            }
            folder.sync();
            for (SimFile file : folder.files.values()) {
                unsynced |= file.losePower(random);
            }
        }
        return unsynced;
    }

    public void wipe() {
        folders.clear();
        folders.put(mountPoint, new Folder());
    }

    public void flipBit(Path file, int position) {
        folders.get(file.getParent().toString())
                .files
                .get(file.getFileName().toString())
                .flipBit(position);
    }

    /** As if another program had taken the rest. The task runs when a process first meets that. */
    public void fill(long bytesLeft, Runnable onFirstMet) {
        usableBytes = bytesLeft;
        onFull = onFirstMet;
    }

    public void makeRoom() {
        fill(CAPACITY_BYTES, null);
    }

    /** No file can then be made, though there is space. */
    public void setOutOfInodes(boolean out) {
        outOfInodes = out;
    }

    /** For a fault in the middle of a sequence of writes, syncs and renames. A null trap takes the last one away. */
    public void setTrap(int changesBefore, Trap next) {
        changesBeforeTrap = changesBefore;
        trap = next;
    }

    /** Every call fails until it is mended, but nothing is lost. */
    public void breakDown() {
        broken = true;
    }

    public void mend() {
        broken = false;
        gaveErrors = false;
    }

    /** Since it was last mended. */
    public boolean hasGivenErrors() {
        return gaveErrors;
    }

    Map<String, Folder> folders() {
        return folders;
    }

    long usableBytes() {
        Runnable task = onFull;
        onFull = null;
        if (task != null) {
            task.run();
        }
        return usableBytes;
    }

    void beforeRead() throws IOException {
        if (broken) {
            gaveErrors = true;
            throw new IOException("Input/output error");
        }
    }

    void beforeCreating() throws IOException {
        if (outOfInodes) {
            gaveErrors = true;
            throw new IOException("No space left on device");
        }
    }

    void beforeChange(boolean needsSpace) throws IOException {
        try {
            if (trap != null && changesBeforeTrap-- == 0) {
                Trap sprung = trap;
                trap = null;
                sprung.spring();
            }
            beforeRead();
            if (needsSpace && usableBytes() == 0) {
                throw new IOException("No space left on device");
            }
        } catch (IOException e) {
            gaveErrors = true;
            throw e;
        }
    }
}
