package io.varve.nativetest.simulation;

import com.google.protobuf.ByteString;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.LeaderFinder;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.wire.Allocate;
import io.varve.protocol.wire.Append;
import io.varve.protocol.wire.Attach;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Commit;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Make;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Remove;
import io.varve.protocol.wire.Renew;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Writes by speaking the protocol itself, and reads nothing back. */
final class RawWorkload implements Workload {
    private static final Duration LIMIT = Duration.ofSeconds(20);
    private final Simulation sim;
    private boolean stopped;

    RawWorkload(Simulation sim) {
        this.sim = sim;
    }

    @Override
    public void start(SimProcess p) {
        new C(p).next();
    }

    @Override
    public boolean isBusy(SimProcess p) {
        return !stopped;
    }

    @Override
    public void stop() {
        stopped = true;
    }

    @Override
    public CompletableFuture<?> verify(SimProcess p) {
        return CompletableFuture.completedFuture(null);
    }

    @Override
    public CompletableFuture<?> deleteAll(SimProcess p) {
        CompletableFuture<Void> done = new CompletableFuture<>();
        C c = new C(p);
        p.after(60_000_000_000L, () -> {
            CompletableFuture<?> f = c.ready();
            for (int k = 1; k <= 3; k++)
                for (int i = 0; i < 4; i++) {
                    Name n = name("client-" + k, i);
                    f = f.thenCompose(x -> c.change(MetaRequest.newBuilder()
                                    .setRemove(Remove.newBuilder().setName(n)))
                            .exceptionally(e -> null));
                }
            f.thenRun(() -> done.complete(null));
        });
        return done;
    }

    static Name name(String c, int i) {
        return Name.newBuilder()
                .setInode(Handle.newBuilder().setInode(1))
                .setName(ByteString.copyFromUtf8(c + i))
                .build();
    }

    final class C {
        final SimProcess p;
        final LeaderFinder finder;
        final ConnectionPool pool;
        Connection leader;
        long session;
        long seq;
        boolean registered;
        ChunkToken token;
        long end;
        Handle[] files = new Handle[4];

        C(SimProcess p) {
            this.p = p;
            finder = new LeaderFinder(p, p, sim.metaAddresses());
            pool = new ConnectionPool(p);
            session = sim.random().nextLong();
            p.timer("r")
                    .scheduleWithFixedDelay(
                            () -> {
                                if (leader != null) ask(MetaRequest.newBuilder().setRenew(Renew.getDefaultInstance()));
                            },
                            1,
                            1,
                            TimeUnit.SECONDS);
        }

        CompletableFuture<?> ready() {
            if (leader != null && leader.isOpen()) return CompletableFuture.completedFuture(null);
            return finder.find(call -> call.reply(), LIMIT).thenCompose(l -> {
                leader = l;
                return change(
                        MetaRequest.newBuilder().setAttach(Attach.newBuilder().setRegister(true)));
            });
        }

        CompletableFuture<MetaReply> ask(MetaRequest.Builder r) {
            return leader.call(r.setSession(session).build(), MetaReply.parser(), LIMIT);
        }

        CompletableFuture<MetaReply> change(MetaRequest.Builder r) {
            return ask(r.setSequence(++seq));
        }

        void next() {
            if (stopped) return;
            int i = sim.random().nextInt(4);
            ready().thenCompose(x -> sim.chance(0.02) ? remove(i) : write(i)).whenComplete((x, e) -> {
                if (e != null) {
                    token = null;
                    Code code = FsException.from(e).code();
                    sim.count("failed " + code);
                    if (code == Code.SESSION_EXPIRED && leader != null) {
                        leader.close();
                        leader = null;
                    }
                    if (code == Code.ESTALE || code == Code.ENOENT) files[i] = null;
                } else sim.count("ops");
                p.after(sim.millisBetween(5, 400), this::next);
            });
        }

        CompletableFuture<MetaReply> remove(int i) {
            files[i] = null;
            return change(MetaRequest.newBuilder().setRemove(Remove.newBuilder().setName(name(p.name(), i))));
        }

        CompletableFuture<MetaReply> write(int i) {
            if (files[i] == null)
                return change(MetaRequest.newBuilder()
                                .setMake(Make.newBuilder()
                                        .setName(name(p.name(), i))
                                        .setMode(0100644)
                                        .setOpen(true)))
                        .exceptionallyCompose(e -> ask(MetaRequest.newBuilder().setLookup(name(p.name(), i))))
                        .thenApply(r -> {
                            files[i] = r.getInodesList().stream()
                                    .filter(a -> a.getHandle().getInode() != 1)
                                    .findFirst()
                                    .orElseThrow()
                                    .getHandle()
                                    .toBuilder()
                                    .setWritable(true)
                                    .setReadable(true)
                                    .build();
                            return r;
                        });
            int n = (int) (sim.millisBetween(100, 20000) / 1_000_000);
            if (token == null || end + n > token.getEnd())
                return change(MetaRequest.newBuilder()
                                .setAllocate(Allocate.newBuilder().setReplication(3)))
                        .thenApply(r -> {
                            token = r.getChunk();
                            end = 0;
                            return r;
                        });
            byte[] bytes = new byte[n];
            Arrays.fill(bytes, (byte) seq);
            ByteBuf b = Unpooled.wrappedBuffer(bytes);
            long at = end;
            end += n;
            ChunkToken t = token;
            return pool.get(t.getPipeline(0).getAddress(), 1)
                    .thenCompose(c -> c.exchange(
                            ChunkRequest.newBuilder()
                                    .setAppend(Append.newBuilder()
                                            .setToken(t.toByteString())
                                            .setOffset(at)
                                            .setSync(true)
                                            .addAllChecksums(Checksums.of(b, 0, n)))
                                    .build(),
                            b,
                            Empty.parser(),
                            LIMIT))
                    .thenCompose(x -> change(MetaRequest.newBuilder().setAcquireWrite(files[i])))
                    .thenCompose(x -> change(MetaRequest.newBuilder()
                            .setCommit(Commit.newBuilder()
                                    .setFile(files[i])
                                    .setReleaseLease(true)
                                    .addExtents(Extent.newBuilder()
                                            .setChunk(t.getChunk())
                                            .setChunkOffset(at)
                                            .setLength(n)
                                            .setFileOffset(sim.random().nextInt(150_000))))));
        }
    }
}
