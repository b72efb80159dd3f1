package io.varve.meta.upkeep;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.collect.Multiset;
import io.varve.meta.apply.Outcome;
import io.varve.meta.state.Conversions;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.ChunkIds;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Convert;
import io.varve.meta.stored.NewChunk;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.ConvertChunk;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Part;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.SealCopy;
import io.varve.protocol.wire.VerifyCopy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives chunks the form that the latest survey wants. An attempt allocates open chunks for the parts, has one server write
 * them, has each holder seal its own and read it back, and then swaps them in with one entry of the log. Nothing else is
 * touched before that entry, and open chunks that are left over are deleted like any that was never committed to.
 */
final class Converter {
    private static final Logger LOG = LoggerFactory.getLogger(Converter.class);
    private static final int MAX_PER_SERVER = 2;
    private static final int TRIED_PER_ROUND = 256;
    private static final Duration FIRST_RETRY = Duration.ofSeconds(2);

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final ConversionPlanner planner;
    /** One that cannot start goes to the back. */
    private final Map<Long, WantedForm> waiting = new LinkedHashMap<>();

    private final Set<Long> running = new HashSet<>();
    private final Multiset<ServerDescriptor> coordinators = HashMultiset.create();
    private final Map<Long, Retry> retries = new HashMap<>();
    private final Map<Long, String> obstacles = new LinkedHashMap<>();
    private long replicationRaises;

    Converter(LeaderContext context, ServerRegistry registry, Placement placement) {
        this.context = context;
        this.registry = registry;
        planner = new ConversionPlanner(context, registry, placement);
    }

    /** Replaces what the survey before wanted. */
    void offer(List<WantedForm> wanted, long raisesAtSurvey) {
        replicationRaises = raisesAtSurvey;
        waiting.clear();
        wanted.forEach(form -> waiting.put(form.chunk(), form));
        retries.keySet().retainAll(waiting.keySet());
        obstacles.keySet().retainAll(waiting.keySet());
        round();
    }

    /** Why some chunk is not being converted, in a sentence. */
    @Nullable
    String obstacle() {
        return Iterables.getFirst(obstacles.values(), null);
    }

    boolean isIdle() {
        return waiting.isEmpty() && running.isEmpty();
    }

    void serverArrived() {
        retries.values().forEach(Retry::allowNow);
    }

    void round() {
        if (registry.isHeld() || context.state().level() < FeatureLevel.SECOND) {
            return;
        }
        for (WantedForm wanted :
                waiting.values().stream().limit(TRIED_PER_ROUND).toList()) {
            long id = wanted.chunk();
            if (running.size() >= MAX_PER_SERVER * registry.all().size()) {
                return;
            }
            waiting.remove(id);
            Chunk chunk = context.state().chunks.find(id);
            if (chunk == null || !isDue(wanted, chunk, wanted.policy())) {
                retries.remove(id);
                obstacles.remove(id);
                continue;
            }
            waiting.put(id, wanted);
            Retry retry = retries.get(id);
            if (!running.contains(id) && (retry == null || retry.isDue())) {
                try {
                    tryToStart(wanted, chunk);
                } catch (FsException e) {
                    obstacles.put(id, e.getMessage());
                }
            }
        }
    }

    private boolean isDue(WantedForm wanted, Chunk chunk, Policy policy) {
        return Conversions.isDue(chunk, policy, wanted.liveBytes(), registry.damage.hasUnavailablePart(chunk));
    }

    private void tryToStart(WantedForm wanted, Chunk chunk) throws FsException {
        List<ServerDescriptor> holders = planner.holders(wanted.chunk(), chunk);
        ServerDescriptor coordinator = holders.stream()
                .min(Comparator.comparingInt(coordinators::count))
                .orElse(null);
        if (coordinator != null && coordinators.count(coordinator) >= MAX_PER_SERVER) {
            return;
        }
        ConversionPlanner.Plan plan = planner.plan(wanted, chunk);
        if (coordinator == null) {
            throw FsException.of(Code.UNREACHABLE, "No server that holds chunk %016x is up.", wanted.chunk());
        }
        obstacles.remove(wanted.chunk());
        // A reserve has room for one conversion.
        if (!plan.fromReserve() || running.isEmpty()) {
            new Attempt(wanted, plan, coordinator).start();
        }
    }

    private final class Attempt {
        private final WantedForm wanted;
        private final ConversionPlanner.Plan plan;
        private final ServerDescriptor coordinator;
        private final long raisesAtSurvey = replicationRaises;
        private final List<ChunkToken> targets = new ArrayList<>();
        private final Map<ServerDescriptor, @Nullable OrderLink> linksAtSealing = new HashMap<>();

        Attempt(WantedForm wanted, ConversionPlanner.Plan plan, ServerDescriptor coordinator) {
            this.wanted = wanted;
            this.plan = plan;
            this.coordinator = coordinator;
        }

        void start() {
            running.add(wanted.chunk());
            coordinators.add(coordinator);
            Iterables.concat(plan.targets()).forEach(server -> server.account(plan.bytesPerPart()));
            CompletableFuture.allOf(plan.targets().stream().map(this::allocate).toArray(CompletableFuture<?>[]::new))
                    .thenCompose(allocated -> write())
                    .thenCompose(written -> readBack(written.getPartsList()).thenApply(sound -> written))
                    .whenComplete((written, failure) -> {
                        if (failure == null) {
                            swap(written);
                        } else {
                            abandon();
                            end(FsException.from(failure));
                        }
                    });
        }

        /** Commands are applied in the order in which they were submitted, so the tokens are in the order of the parts. */
        private CompletableFuture<Void> allocate(List<ServerDescriptor> servers) {
            NewChunk.Builder part = NewChunk.newBuilder()
                    .setReplication(plan.replication())
                    .setTier(wanted.policy().getTier())
                    .setCapacity(Integer.MAX_VALUE);
            servers.forEach(server -> part.addCopies(server.id));
            CompletableFuture<Void> allocated = new CompletableFuture<>();
            context.log().submit(Command.newBuilder().setAllocate(part), outcome -> {
                if (outcome instanceof Outcome.Done done) {
                    targets.add(done.reply().getChunk());
                    allocated.complete(null);
                } else {
                    allocated.completeExceptionally(((Outcome.Refused) outcome).reason());
                }
            });
            return allocated;
        }

        private CompletableFuture<CopyList> write() {
            Chunk chunk = context.state().chunks.find(wanted.chunk());
            if (chunk == null) {
                return CompletableFuture.failedFuture(FsException.of(Code.RANGE_GONE, "The chunk has been deleted."));
            }
            Policy policy = wanted.policy();
            boolean compress = policy.getCompression() == Policy.Compression.ZSTD && !chunk.getIncompressible();
            return coordinator.order(Order.newBuilder()
                    .setConvert(ConvertChunk.newBuilder()
                            .setChunk(wanted.chunk())
                            .addAllSources(new Sources(context, registry).whole(wanted.chunk(), chunk))
                            .addAllLive(wanted.live())
                            .addAllTargets(targets)
                            .setParityParts(policy.getParityParts())
                            .setCompress(compress)
                            .setOnlyToCompress(compress
                                    && !isDue(
                                            wanted,
                                            chunk,
                                            policy.toBuilder()
                                                    .clearCompression()
                                                    .build()))
                            .setFromReserve(plan.fromReserve())));
        }

        /** The old copies go only once every new one is durable, and its disk has given back the right bytes. */
        private CompletableFuture<Void> readBack(List<Part> parts) {
            List<CompletableFuture<?>> checks = new ArrayList<>();
            for (int i = 0; i < parts.size(); i++) {
                Part part = parts.get(i);
                Order.Builder seal = Order.newBuilder()
                        .setSeal(SealCopy.newBuilder().setChunk(part.getChunk()).setLength(part.getLength()));
                Order.Builder verify = Order.newBuilder()
                        .setVerify(VerifyCopy.newBuilder()
                                .setChunk(part.getChunk())
                                .setLength(part.getLength())
                                .setChecksum(part.getChecksum()));
                for (ServerDescriptor server : plan.targets().get(i)) {
                    linksAtSealing.put(server, server.link());
                    checks.add(server.order(seal).thenCompose(durable -> server.order(verify)));
                }
            }
            return CompletableFuture.allOf(checks.toArray(CompletableFuture<?>[]::new));
        }

        private void swap(CopyList written) {
            // One that has been away since it answered may have lost its disk.
            if (linksAtSealing.entrySet().stream()
                    .anyMatch(entry -> !Objects.equals(entry.getKey().link(), entry.getValue()))) {
                abandon();
                end(FsException.of(Code.UNREACHABLE, "A server with a new part has gone down."));
                return;
            }
            Convert.Builder convert = Convert.newBuilder()
                    .setChunk(wanted.chunk())
                    .setReplicationRaises(raisesAtSurvey)
                    .setIncompressible(written.getIncompressible());
            if (written.getPartsCount() == 0) {
                abandon();
            } else {
                convert.getConversionBuilder()
                        .setPolicy(wanted.policy())
                        .addAllParts(written.getPartsList())
                        .setLiveBytes(wanted.liveBytes());
            }
            context.log().submit(Command.newBuilder().setConvert(convert), outcome -> {
                boolean refused = written.getPartsCount() > 0
                        && context.state().chunks.find(written.getParts(0).getChunk()) == null;
                end(
                        refused
                                ? FsException.of(Code.EAGAIN, "The files or the new parts changed during a conversion.")
                                : null);
            });
        }

        private void abandon() {
            context.log()
                    .submit(Command.newBuilder()
                            .setSeal(ChunkIds.newBuilder()
                                    .addAllChunks(Lists.transform(targets, ChunkToken::getChunk))));
        }

        private void end(@Nullable FsException failure) {
            long id = wanted.chunk();
            running.remove(id);
            coordinators.remove(coordinator);
            if (failure == null) {
                retries.remove(id);
                // The reserves' figures are as old as the last heartbeat, so the next one waits for a round.
                if (!plan.fromReserve()) {
                    context.locked().execute(Converter.this::round);
                }
                return;
            }
            LOG.info("Could not convert chunk {}: {}", Long.toHexString(id), failure.getMessage());
            retries.computeIfAbsent(id, none -> new Retry(context, FIRST_RETRY)).failed();
            // These come of a survey that is out of date, and the next one mends them.
            if (failure.code() != Code.RANGE_GONE && failure.code() != Code.EAGAIN) {
                obstacles.put(id, failure.getMessage());
            }
            context.state().hintReclaim();
        }
    }
}
