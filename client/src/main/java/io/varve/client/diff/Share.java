package io.varve.client.diff;

import com.google.common.hash.Hashing;
import java.util.Objects;

/**
 * The part of a {@link TreeUpdate} that one run does. To spread an update over processes, run {@link #FIRST}; then every
 * {@link #of} at once; and then {@link #LAST}. Each of the later ones starts from the progress that the first saved.
 *
 * @param count among how many the files are divided, or zero for a run that takes none
 */
public record Share(boolean arranges, int index, int count, boolean finishes) {
    public static final Share ALL = new Share(true, 0, 1, true);

    /** Removes and renames, and makes the directories. */
    public static final Share FIRST = new Share(true, 0, 0, false);

    /** Gives the directories their attributes. */
    public static final Share LAST = new Share(false, 0, 0, true);

    /** Makes and updates some of all that is not a directory. */
    public static Share of(int index, int count) {
        return new Share(false, Objects.checkIndex(index, count), count, false);
    }

    /** By inode, so that all names of a file fall to one run. */
    boolean takes(Node file) {
        return count > 0 && Hashing.consistentHash(file.id(), count) == index;
    }
}
