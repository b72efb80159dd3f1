package io.varve.meta.server;

import io.varve.meta.raft.Membership;
import io.varve.meta.raft.RaftGroupServer;
import io.varve.meta.raft.SoleMember;
import io.varve.meta.stored.Batch;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.wire.Member;
import io.varve.protocol.wire.MetaServerStatus;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.ratis.server.protocol.TermIndex;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** This server's part in the group: a {@link SoleMember} for as long as it is alone, and Ratis from then on. */
final class OwnGroup implements Membership, SoleMember.Host {
    private static final Logger LOG = LoggerFactory.getLogger(OwnGroup.class);

    private final MetaFolder folder;
    private final Replica replica;
    private final TlsIdentity identity;
    private final Consumer<Throwable> onFatal;
    private final AtomicBoolean growing = new AtomicBoolean();
    private volatile Membership current;
    private boolean closed;

    /** Where others are expected, Ratis starts at once. */
    OwnGroup(
            MetaFolder folder,
            Replica replica,
            TlsIdentity identity,
            boolean expectsOthers,
            Consumer<Throwable> onFatal)
            throws IOException {
        this.folder = folder;
        this.replica = replica;
        this.identity = identity;
        this.onFatal = onFatal;
        current = !expectsOthers && folder.isAlone()
                ? new SoleMember(folder.member(), folder.groupFolder(), folder.checkpoints, this)
                : ratis(folder, identity, replica);
    }

    @Override
    public void start() throws IOException {
        current.start();
    }

    @Override
    public CompletableFuture<?> append(Batch batch) {
        return current.append(batch);
    }

    @Override
    public boolean isLeading() {
        return current.isLeading();
    }

    @Override
    public boolean isAlone() {
        return current.isAlone();
    }

    @Override
    public boolean knowsLeader() {
        return current.knowsLeader();
    }

    @Override
    public List<MetaServerStatus> members() {
        return current.members();
    }

    @Override
    public CompletableFuture<?> add(Member member) {
        return current.add(member);
    }

    @Override
    public CompletableFuture<?> remove(String address) {
        return current.remove(address);
    }

    @Override
    public void purgeLog() {
        current.purgeLog();
    }

    @Override
    public synchronized void close() throws IOException {
        closed = true;
        current.close();
    }

    @Override
    public void apply(Batch batch, TermIndex position, int loggedBytes) {
        replica.apply(batch, position, loggedBytes);
    }

    @Override
    public void logFailed(Throwable cause) {
        replica.notifyLogFailed(cause, null);
    }

    @Override
    public void grow() {
        if (!growing.getAndSet(true)) {
            Threads.named("varve-grow").newThread(this::handOver).start();
        }
    }

    private synchronized void handOver() {
        if (closed) {
            return;
        }
        try {
            LOG.info("Pausing, to take in a second meta server");
            // Prepared first, which shortens the pause.
            Membership next = ratis(folder, identity, replica);
            current.close();
            replica.resign("Ratis is taking over its log.");
            current = next;
            next.start();
        } catch (IOException | RuntimeException | Error e) {
            onFatal.accept(e);
        }
    }

    private static Membership ratis(MetaFolder folder, TlsIdentity identity, Replica replica) throws IOException {
        return new RaftGroupServer(
                folder.cluster,
                folder.member(),
                folder.standing() == MetaFolder.Standing.FOUNDER,
                folder.raftFolder(),
                identity,
                replica);
    }
}
