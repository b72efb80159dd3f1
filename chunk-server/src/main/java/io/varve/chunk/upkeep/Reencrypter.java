package io.varve.chunk.upkeep;

import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import com.google.common.collect.Iterables;
import com.google.common.collect.RangeSet;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.CopyChanges;
import io.varve.chunk.store.Draft;
import io.varve.chunk.store.LeaderSession;
import io.varve.chunk.store.StoredCopy;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Rewrites the sealed copies that are plain or under an older key. It keeps no record: the files' names say what is left,
 * so after a kill it simply goes on.
 */
public final class Reencrypter {
    private static final Logger LOG = LoggerFactory.getLogger(Reencrypter.class);

    private final ChunkStore store;
    private final CopyChanges changes;
    private final Verifier verifier;
    private final Copier copier;
    private final Executor thread;
    private final Environment environment;
    private final Meter rewrittenBytes;
    private final AtomicBoolean running = new AtomicBoolean();

    // These belong to the pass that is running.
    private final Backoff rests = new Backoff(Duration.ofSeconds(1), Duration.ofSeconds(30));
    private long notBeforeNanos;
    private String lastWarning = "";

    /** The thread must be the one that trims, since a disk's reserve holds one rewrite. */
    public Reencrypter(ChunkStore store, Verifier verifier, Copier copier, Executor thread, MetricRegistry metrics) {
        this.store = store;
        this.verifier = verifier;
        this.copier = copier;
        this.thread = thread;
        changes = new CopyChanges(store);
        environment = store.disks().environment();
        notBeforeNanos = environment.nanoTime();
        rewrittenBytes = metrics.meter("chunk.reencrypted_bytes");
    }

    /** Begins a pass over the copies if one is needed and none is running. It ends with the session. */
    public void wake(LeaderSession session, Throttle throttle) {
        if (store.disks().inService().stream().anyMatch(disk -> disk.keys().hasOutdatedFiles())
                && !running.getAndSet(true)) {
            if (environment.nanoTime() - notBeforeNanos >= 0) {
                goOnAfter(0, session, throttle);
            } else {
                running.set(false);
            }
        }
    }

    /** A copy at a time, so that trims go in between. */
    private void goOnAfter(long chunk, LeaderSession session, Throttle throttle) {
        try {
            thread.execute(() -> step(chunk, session, throttle));
        } catch (RejectedExecutionException stopping) {
            running.set(false);
        }
    }

    private void step(long after, LeaderSession session, Throttle throttle) {
        StoredCopy next = Iterables.find(store.catalog().after(after), this::isDue, null);
        boolean more = false;
        try {
            if (next != null) {
                rewrite(session, next.chunk(), throttle);
                more = true;
            }
        } catch (FsException e) {
            more = e.code() != Code.NOT_LEADER;
            boolean overtaken = e.code() == Code.CHUNK_ABSENT || e.code() == Code.EAGAIN;
            if (more && !overtaken && !e.getMessage().equals(lastWarning)) {
                lastWarning = e.getMessage();
                LOG.warn("A copy cannot be encrypted yet: {}", lastWarning);
            }
        } finally {
            if (more && next != null) {
                goOnAfter(next.chunk(), session, throttle);
            } else {
                notBeforeNanos = environment.nanoTime()
                        + rests.next(environment.random()).toNanos();
                running.set(false);
            }
        }
    }

    private boolean isDue(StoredCopy copy) {
        return isRewritable(copy) && store.catalog().hasOutdatedKey(copy.chunk());
    }

    /** The leader has an open copy sealed, and one with flaws or unknown damage examined and replaced. */
    private static boolean isRewritable(StoredCopy copy) {
        Damage known = copy.knownDamage();
        return copy.isSealed()
                && copy.disk().keys().current() != Keys.PLAIN
                && (!copy.isDamaged() || (!copy.isPoisoned() && known != null && !known.getFlawed()));
    }

    /** Replaces all of the chunk's files with one under the present key. Blocks that are known to be bad stay bad. */
    public void rewrite(LeaderSession session, long chunk, Throttle throttle) throws FsException {
        session.requireOpen();
        copier.mergeSpares(session, chunk, throttle);
        store.read(chunk, open -> {
            StoredCopy copy = open.copy();
            if (!isDue(copy)) {
                return copy;
            }
            // The draft may borrow the reserve, but what the file grows by is never given back.
            long growth = open.file().growthIfEncrypted();
            if (growth > 0) {
                copy.disk().claim(growth, false);
                copy.disk().unclaim(growth);
            }
            RangeSet<Long> held = open.file().blocksHolding(Ranges.between(0, copy.sealedLength()));
            try (Draft draft = new Draft(chunk, copy.disk(), true)) {
                Damage damage = verifier.read(open, held, throttle, draft::add);
                // A block that fails for the first time may have been misread, and a new file would make that final.
                if (damage.getFlawed() || copy.isNews(damage)) {
                    Verifier.requireSound(chunk, damage);
                }
                draft.markBad(Ranges.fromWire(damage.getBadList()));
                changes.install(session, draft, copy.sealedLength(), copy);
            }
            rewrittenBytes.mark(Ranges.bytes(held));
            rests.reset();
            return copy;
        });
    }
}
