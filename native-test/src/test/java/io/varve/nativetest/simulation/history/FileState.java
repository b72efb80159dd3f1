package io.varve.nativetest.simulation.history;

import com.google.common.primitives.ImmutableIntArray;
import java.util.Arrays;

/**
 * A file's committed state. Offsets and lengths count {@link Cells}.
 *
 * @param mtime what it was last set to, or {@link #WRITTEN} if a change to the content has set it since
 */
public record FileState(ImmutableIntArray cells, int permissions, long mtime, long generation) {
    public static final long WRITTEN = 0;
    public static final FileState NEW = new FileState(ImmutableIntArray.of(), 0644, WRITTEN, 0);

    public int size() {
        return cells.length();
    }

    public boolean holds(int offset, ImmutableIntArray expected) {
        return offset + expected.length() <= size()
                && cells.subArray(offset, offset + expected.length()).equals(expected);
    }

    public FileState write(int offset, ImmutableIntArray written) {
        int[] changed = Arrays.copyOf(cells.toArray(), Math.max(size(), offset + written.length()));
        System.arraycopy(written.toArray(), 0, changed, offset, written.length());
        return withContent(changed);
    }

    public FileState truncate(int size) {
        return withContent(Arrays.copyOf(cells.toArray(), size));
    }

    public FileState punchHole(int offset, int length) {
        int[] changed = cells.toArray();
        Arrays.fill(changed, Math.min(size(), offset), Math.min(size(), offset + length), Cells.HOLE);
        return withContent(changed);
    }

    /** Does nothing if the source is past the end. */
    public FileState cloneCell(int from, int to) {
        return from < size() ? write(to, cells.subArray(from, from + 1)) : this;
    }

    public FileState withPermissions(int changed) {
        return new FileState(cells, changed, mtime, generation);
    }

    public FileState withMtime(long changed) {
        return new FileState(cells, permissions, changed, generation);
    }

    public FileState recoverLease() {
        return new FileState(cells, permissions, mtime, generation + 1);
    }

    private FileState withContent(int[] changed) {
        return new FileState(ImmutableIntArray.copyOf(changed), permissions, WRITTEN, generation);
    }
}
