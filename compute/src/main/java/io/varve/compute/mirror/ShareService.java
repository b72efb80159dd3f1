package io.varve.compute.mirror;

import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import com.google.common.base.Joiner;
import io.varve.client.async.Async;
import io.varve.client.mirror.MirrorDirectory;
import io.varve.client.mirror.MirrorMeter;
import io.varve.client.mirror.Shipment;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MirrorShare;
import io.varve.protocol.wire.MirrorShareReply;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Copies shares of rounds for whoever asks, with that user's permissions and credential, while they stay connected. */
public final class ShareService implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ShareService.class);
    private static final int MAX_SHARES = 16;
    private static final long ANSWER_MILLIS = 500;

    private final MirrorHost host;
    private final Meter copiedBytes;
    private final Map<Connection, Work> byConnection = new HashMap<>();
    private final ExecutorService threads = Executors.newCachedThreadPool(Threads.named("varve-share"));

    private record Work(MirrorMeter meter, CompletableFuture<?> done) {}

    public ShareService(MirrorHost host, MetricRegistry metrics) {
        this.host = host;
        copiedBytes = metrics.meter("compute.mirrored_bytes");
    }

    /** Answers when the share has ended, or else after a moment with its progress. */
    public synchronized void handle(Call call, Caller claimed, MirrorShare share) throws FsException {
        Work known = byConnection.get(call.connection());
        Work work = known != null ? known : start(call, call.peer().actingAs(claimed), share);
        work.done()
                .thenApply(ended -> true)
                .completeOnTimeout(false, ANSWER_MILLIS, TimeUnit.MILLISECONDS)
                .whenComplete((done, failure) -> {
                    if (failure != null) {
                        call.fail(failure);
                    } else {
                        call.reply(MirrorShareReply.newBuilder()
                                .setDone(done)
                                .setProgress(work.meter().progress())
                                .build());
                    }
                });
    }

    @Override
    public void close() {
        threads.shutdownNow();
    }

    private Work start(Call call, Caller owner, MirrorShare share) throws FsException {
        if (byConnection.size() >= MAX_SHARES) {
            throw FsException.of(Code.EAGAIN, "It is copying %d shares already.", MAX_SHARES);
        }
        Connection connection = call.connection();
        boolean byInode = call.peer().node();
        String purpose = Joiner.on(' ')
                .join(
                        owner.getUid(),
                        share.getDirectory(),
                        share.getTargetCluster(),
                        Quoting.of(share.getTargetPath()),
                        share.getIndex());
        TargetConnection target =
                new TargetConnection(host, share.getTargetCluster(), share.getAccess(), owner, purpose, "");
        MirrorMeter meter = new MirrorMeter(share.getBandwidth());
        Work work = new Work(meter, Threads.call(threads, () -> {
            try (target) {
                // A user may name a directory only by a path that they can follow.
                MirrorDirectory source = byInode
                        ? host.source(owner, share.getDirectory(), share.getPath())
                        : MirrorDirectory.find(host.client(), owner, host.cluster(), ClusterPath.of(share.getPath()));
                MirrorDirectory opened = target.open(share.getTargetPath());
                connection.closed().thenRunAsync(target::disconnect, threads);
                LOG.info("Copying share {} of a round of {}", share.getIndex(), Quoting.of(share.getPath()));
                Shipment.copyShare(source, opened, share.getRound(), share.getIndex(), meter);
                return true;
            } finally {
                copiedBytes.mark(meter.progress().getBytes());
            }
        }));
        byConnection.put(connection, work);
        connection.closed().runAfterBoth(Async.ended(work.done()), () -> forget(connection));
        return work;
    }

    private synchronized void forget(Connection connection) {
        byConnection.remove(connection);
    }
}
