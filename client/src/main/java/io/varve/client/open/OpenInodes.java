package io.varve.client.open;

import io.varve.client.session.SessionEvents;
import io.varve.client.write.FileWriter;
import io.varve.client.write.WriteBack;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.function.LongConsumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The files that a client has open, which keeps them alive when their last name goes. */
public final class OpenInodes implements SessionEvents, AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(OpenInodes.class);

    private final WriteBack writeBack;
    private final LongConsumer onStale;
    private final Map<Long, OpenInode> table = new HashMap<>();
    private final Set<Long> yielding = ConcurrentHashMap.newKeySet();
    private final ExecutorService yielders = Threads.pool("varve-yield", 16);

    public OpenInodes(WriteBack writeBack, LongConsumer onStale) {
        this.writeBack = writeBack;
        this.onStale = onStale;
    }

    public synchronized OpenInode use(long inode) {
        OpenInode open = table.computeIfAbsent(
                inode, key -> new OpenInode(inode, new FileWriter(inode, writeBack, () -> onStale.accept(inode))));
        open.uses++;
        return open;
    }

    /** The last use stays in the table until its lease is given up, so that a new writer waits for that. */
    public void release(OpenInode open) {
        CompletableFuture<Void> finished;
        synchronized (this) {
            if (open.uses > 1) {
                open.uses--;
                return;
            }
            finished = open.writer().finish();
            if (finished.isDone()) {
                table.remove(open.inode());
                return;
            }
        }
        finished.thenRun(() -> release(open));
    }

    /** Waits until all that has been written is durable or lost. */
    public void drainAll() throws FsException {
        for (OpenInode open : snapshot()) {
            open.writer().drain();
        }
    }

    public void requireNoUnreportedLoss() throws FsException {
        for (OpenInode open : snapshot()) {
            open.writer().requireNoUnreportedLoss();
        }
    }

    @Override
    public List<Long> chunksBeingWritten() {
        return writeBack.chunksBeingWritten();
    }

    @Override
    public void leaseWanted(long inode) {
        if (!yielding.add(inode)) {
            return;
        }
        yielders.execute(() -> {
            OpenInode open = use(inode);
            try {
                open.writer().yieldLease(() -> yielding.remove(inode));
            } catch (FsException e) {
                LOG.warn("Could not hand over the write lease of inode {}: {}", inode, e.getMessage());
            } finally {
                yielding.remove(inode);
                release(open);
            }
        });
    }

    @Override
    public synchronized boolean isOpen(long inode) {
        return table.containsKey(inode);
    }

    @Override
    public void reconnected() {
        snapshot().forEach(open -> onStale.accept(open.inode()));
    }

    @Override
    public void expired() {
        writeBack.sessionExpired();
        for (OpenInode open : snapshot()) {
            boolean heldLocks = open.lockOwners().containsValue(true);
            open.lockOwners().clear();
            if (heldLocks) {
                open.writer()
                        .lose(FsException.of(
                                Code.SESSION_EXPIRED,
                                "This client was out of touch for so long that it lost its locks."));
            }
        }
    }

    @Override
    public void close() {
        yielders.shutdownNow();
    }

    private synchronized List<OpenInode> snapshot() {
        return List.copyOf(table.values());
    }
}
