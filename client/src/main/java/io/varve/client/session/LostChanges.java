package io.varve.client.session;

import com.google.common.collect.Iterables;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Deferred changes that were lost, until the fsync(2) of a directory has reported that. Under writeback no change is made
 * meanwhile, since it could build on what is missing, as by renaming a file that lacks its bytes over a good one. The first
 * report lets everyone go on but the users whose changes were lost, who must each hear of it. Safe for several threads.
 */
public final class LostChanges {
    private static final int MAX_DIRECTORIES = 10_000;

    /** Those that lost the name of a new file, without writeback, and why. Oldest first. */
    private final Map<Long, FsException> directories = new LinkedHashMap<>();

    private final Map<Integer, FsException> stoppedUsers = new HashMap<>();
    private @Nullable FsException stopsEveryone;

    public synchronized boolean stop(Caller caller) {
        return causeFor(caller) != null;
    }

    public synchronized void requireNone(Caller caller) throws FsException {
        failFor(causeFor(caller));
    }

    public synchronized void requireNone() throws FsException {
        failFor(Iterables.getFirst(stoppedUsers.values(), stopsEveryone));
    }

    /** Fails once for each loss that concerns the caller or the directory. */
    public synchronized void report(Caller caller, long directory) throws FsException {
        FsException cause = directories.getOrDefault(directory, causeFor(caller));
        stopsEveryone = null;
        stoppedUsers.remove(caller.getUid());
        directories.remove(directory);
        failFor(cause);
    }

    synchronized void recordUnderWriteback(List<Integer> uids, FsException cause) {
        stopsEveryone = cause;
        uids.forEach(uid -> stoppedUsers.putIfAbsent(uid, cause));
    }

    synchronized void recordIn(long directory, FsException cause) {
        directories.putIfAbsent(directory, cause);
        if (directories.size() > MAX_DIRECTORIES) {
            directories.remove(directories.keySet().iterator().next());
        }
    }

    private @Nullable FsException causeFor(Caller caller) {
        return stoppedUsers.getOrDefault(caller.getUid(), stopsEveryone);
    }

    private static void failFor(@Nullable FsException cause) throws FsException {
        if (cause != null) {
            throw FsException.of(Code.EIO, "Changes that had returned could not be saved. %s", cause.getMessage());
        }
    }
}
