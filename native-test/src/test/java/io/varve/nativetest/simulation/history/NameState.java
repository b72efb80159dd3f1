package io.varve.nativetest.simulation.history;

import io.varve.protocol.wire.Rename;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Which file each of a fixed set of names leads to. A change gives null where the server would refuse it. */
public record NameState(List<Long> inodes) {
    public static final long ABSENT = 0;
    /** Stands for a file whose creator never learned its inode number. Each is a file of its own. */
    public static final long UNNUMBERED = -1;

    public static NameState empty(int names) {
        return new NameState(Collections.nCopies(names, ABSENT));
    }

    public long at(int name) {
        return inodes.get(name);
    }

    public boolean has(int name) {
        return at(name) != ABSENT;
    }

    public NameState create(int name, long inode) {
        return has(name) ? null : with(name, inode);
    }

    public NameState link(int name, long inode) {
        return inodes.contains(inode) ? create(name, inode) : null;
    }

    public NameState remove(int name) {
        return has(name) ? with(name, ABSENT) : null;
    }

    public NameState rename(int from, int to, Rename.Mode mode) {
        if (!has(from) || (mode == Rename.Mode.NO_REPLACE && has(to)) || (mode == Rename.Mode.EXCHANGE && !has(to))) {
            return null;
        }
        if (from == to || (at(from) == at(to) && at(from) != UNNUMBERED)) {
            return this;
        }
        return with(to, at(from)).with(from, mode == Rename.Mode.EXCHANGE ? at(to) : ABSENT);
    }

    private NameState with(int name, long inode) {
        List<Long> changed = new ArrayList<>(inodes);
        changed.set(name, inode);
        return new NameState(changed);
    }
}
