package io.varve.meta.leader;

import io.varve.meta.state.ChunkTable;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Batch;
import io.varve.meta.stored.Command;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.meta.upkeep.Settings;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Peer;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Leadership;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.MetaServerStatus;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One period of leadership. Everything in it that is not replicated ends with it, and so do its connections: clients and
 * chunk servers start afresh with the next leader. All methods are called under the state's lock.
 */
public final class Leader {
    private static final Logger LOG = LoggerFactory.getLogger(Leader.class);

    private final Object lock;
    private final MetaState state;
    private final Group group;
    private final Batcher batcher;
    private final Consumer<Throwable> onBrokenInvariant;
    private final Set<Connection> connections = ConcurrentHashMap.newKeySet();
    private final Queue<Runnable> deferred = new ConcurrentLinkedQueue<>();
    private @Nullable RequestRouter router;
    private volatile boolean resigned;

    public Leader(
            Object lock,
            MetaState state,
            Group group,
            HostServer hostServer,
            Settings settings,
            Consumer<Throwable> onBrokenInvariant) {
        this.lock = lock;
        this.state = state;
        this.group = group;
        this.onBrokenInvariant = onBrokenInvariant;
        Environment environment = hostServer.environment();
        Random random = new Random(environment.secureRandom().nextLong());
        int incarnation = random.ints(1, Integer.MAX_VALUE)
                .filter(id -> !state.lineage.has(id))
                .findFirst()
                .orElseThrow();
        batcher = new Batcher(
                environment,
                group,
                incarnation,
                state::level,
                failure -> runLocked(() -> resign(FsException.from(failure).getMessage())));
        LeaderContext context = new LeaderContext(
                state,
                batcher,
                settings,
                new AwakeClock(environment),
                environment::currentTimeMillis,
                random,
                this::runLocked);
        // Once its own first entry is applied, so are all of earlier leaders.
        batcher.submit(Command.newBuilder().setBeginIncarnation(incarnation), outcome -> {
            LOG.info("Leading the cluster");
            router = new RequestRouter(context, batcher, group, hostServer);
        });
    }

    public static Leadership.Builder leadership(Group group, boolean leading) {
        return Leadership.newBuilder()
                .setLeading(leading)
                .setSoftware(FeatureLevel.OWN)
                .addAllMembers(group.members().stream()
                        .map(MetaServerStatus::getAddress)
                        .toList());
    }

    /** Adds the digests, which members compare by probing each other. */
    public static MetaReply answerProbe(Leadership.Builder leadership, HostServer hostServer, Peer asker) {
        return MetaReply.newBuilder()
                .setLeadership(leadership
                        .setEncryption(hostServer.encryption())
                        .putAllDigests(asker.node() ? hostServer.digests() : Map.of()))
                .build();
    }

    public boolean hasResigned() {
        return resigned;
    }

    /** Returns false if it is not serving. */
    public boolean handle(Call call, MetaRequest request) throws FsException {
        if (router == null || resigned) {
            return false;
        }
        Connection connection = call.connection();
        if (connections.add(connection)) {
            connection.closed().thenRun(() -> connections.remove(connection));
        }
        try {
            router.handle(call, request);
        } finally {
            runDeferred();
        }
        return true;
    }

    /** Returns false, having applied nothing, if the batch is not this leader's. */
    public boolean apply(Batch batch) {
        if (resigned || !batcher.wrote(batch)) {
            if (router != null) {
                resign("Another leader has written to the log.");
            }
            return false;
        }
        batcher.apply(state, batch, () -> Objects.requireNonNull(router).moveOn());
        runDeferred();
        return true;
    }

    public void tick() {
        if (!group.isLeading()) {
            resign("It has lost its majority.");
        } else if (router != null && state.lineage.isRunningOut()) {
            resign("Its chunk ids are used up.");
        } else if (router != null && !resigned) {
            router.tick();
            runDeferred();
        }
    }

    public void resign(String reason) {
        if (!resigned) {
            LOG.info("No longer leading: {}", reason);
            resigned = true;
            state.chunks.watch(ChunkTable.Watcher.NONE);
            connections.forEach(Connection::close);
        }
    }

    /** A task from code that holds the lock already waits for that code to finish, so nothing is re-entered. */
    private void runLocked(Runnable task) {
        deferred.add(task);
        if (!Thread.holdsLock(lock)) {
            synchronized (lock) {
                runDeferred();
            }
        }
    }

    private void runDeferred() {
        for (Runnable task = deferred.poll(); task != null; task = deferred.poll()) {
            try {
                if (!resigned) {
                    task.run();
                }
            } catch (Throwable e) {
                onBrokenInvariant.accept(e);
            }
        }
    }
}
