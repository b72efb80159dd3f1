package io.varve.chunk.store;

import com.codahale.metrics.Counter;
import com.codahale.metrics.MetricRegistry;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Damage;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Damaged and missing copies that have yet to be reported to the leader. A report makes the leader examine the whole
 * copy, so damage that an examination has found is not reported again.
 */
public final class DamageReports {
    private static final int MAX_PER_HEARTBEAT = 10_000;

    private final Set<Long> unreported = ConcurrentHashMap.newKeySet();
    private final Runnable wake;
    private final Counter found;

    public DamageReports(Runnable wake, MetricRegistry metrics) {
        this.wake = wake;
        found = metrics.counter("chunk.damage_reports");
    }

    public void damaged(StoredCopy copy, FsException cause) {
        Damage known = copy.knownDamage();
        // One that is known to be flawed fails reads again and again until it has been replaced.
        if (!copy.isDamaged() || (known != null && !known.getFlawed())) {
            copy.setKnownDamage(null);
            if (copy.worsen(StoredCopy.Health.DAMAGED, cause.getMessage())) {
                add(copy.chunk());
            }
        }
    }

    /** Takes the damage that a check of the whole copy has found. */
    public void examined(StoredCopy copy, Damage found, FsException cause) {
        Damage known = copy.knownDamage();
        boolean news = !copy.isDamaged() || (known != null && !known.equals(found));
        copy.setKnownDamage(found);
        if (news && copy.worsen(StoredCopy.Health.DAMAGED, cause.getMessage())) {
            add(copy.chunk());
        }
    }

    public List<Long> pending() {
        return unreported.stream().limit(MAX_PER_HEARTBEAT).toList();
    }

    /** For reports that have been heard, and those that a new copy has made untrue. */
    public void withdraw(long chunk) {
        unreported.remove(chunk);
    }

    /** A client expected a copy here. Clients could name any number of chunks, so these have a limit. */
    public void missed(long chunk) {
        if (unreported.size() < MAX_PER_HEARTBEAT) {
            add(chunk);
        }
    }

    FsException syncFailed(StoredCopy copy, IOException error) {
        if (copy.worsen(StoredCopy.Health.POISONED, "A sync failed: " + error)) {
            add(copy.chunk());
        }
        return copy.disk().explain(error);
    }

    void add(long chunk) {
        if (unreported.add(chunk)) {
            found.inc();
            wake.run();
        }
    }
}
