package io.varve.client.open;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Those on this client who have asked for a lock on one file, and whether they got one. Closing a file that has none
 * costs no call.
 */
public final class LockOwners {
    private final Map<Owner, Boolean> granted = new HashMap<>();
    private int expiries;

    public record Owner(long id, boolean flock) {}

    public synchronized boolean isEmpty() {
        return granted.isEmpty();
    }

    public synchronized boolean contains(Owner owner) {
        return granted.containsKey(owner);
    }

    /** Comes before the request, since one that is interrupted may still be granted. Returns what {@link #granted} takes. */
    public synchronized int asking(Owner owner) {
        granted.putIfAbsent(owner, false);
        return expiries;
    }

    /** Returns false if the session has expired since the owner asked, and the lock is therefore gone already. */
    public synchronized boolean granted(Owner owner, int expiriesWhenAsked) {
        if (expiries != expiriesWhenAsked) {
            return false;
        }
        granted.replace(owner, true);
        return true;
    }

    /** Returns whether the owner got a lock, or null if it never asked. */
    public synchronized @Nullable Boolean remove(Owner owner) {
        return granted.remove(owner);
    }

    /** Undoes {@link #remove}. */
    public synchronized void restore(Owner owner, boolean gotLock) {
        granted.putIfAbsent(owner, gotLock);
    }

    /** Returns whether any lock went with the session. */
    synchronized boolean sessionExpired() {
        boolean heldLocks = granted.containsValue(true);
        granted.clear();
        expiries++;
        return heldLocks;
    }
}
