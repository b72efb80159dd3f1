package io.varve.meta.upkeep;

import com.google.common.collect.Lists;
import io.varve.meta.apply.Outcome;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.ChunkIds;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Convert;
import io.varve.meta.stored.Manifest;
import io.varve.meta.stored.NewChunk;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.ConvertChunk;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Part;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.SealCopy;
import io.varve.protocol.wire.StoreManifest;
import io.varve.protocol.wire.VerifyCopy;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One try at converting a chunk. It allocates open chunks for the parts, has one server write them, has each holder seal its
 * own and read it back, stores a manifest, and then swaps them in with one entry of the log. Nothing else is touched before
 * that entry, and open chunks that are left over are deleted like any that was never committed to.
 */
final class ConversionAttempt {
    final WantedForm wanted;
    final ConversionPlanner.Plan plan;
    final ServerDescriptor coordinator;

    private final LeaderContext context;
    private final ServerRegistry registry;
    /** For the parts, and then the manifest. */
    private final List<ChunkToken> tokens = new ArrayList<>();

    private final List<ServerDescriptor> manifestHolders = new ArrayList<>();
    private final Convert.Builder convert = Convert.newBuilder();
    private List<Presence> atSealing = List.of();

    /** While it stays the same, the server has been neither away nor without one of its disks. */
    private record Presence(@Nullable OrderLink link, int failedDisks) {}

    ConversionAttempt(
            LeaderContext context,
            ServerRegistry registry,
            WantedForm wanted,
            ConversionPlanner.Plan plan,
            ServerDescriptor coordinator) {
        this.context = context;
        this.registry = registry;
        this.wanted = wanted;
        this.plan = plan;
        this.coordinator = coordinator;
    }

    boolean hasAllocated(long chunk) {
        return tokens.stream().anyMatch(token -> token.getChunk() == chunk);
    }

    /** Does all but the swap. */
    CompletableFuture<Void> prepare() {
        plan.servers().forEach(server -> server.account(plan.bytesPerPart()));
        int manifestCopies = plan.replication() + wanted.policy().getParityParts();
        while (manifestHolders.size() < Math.min(manifestCopies, plan.servers().size())) {
            manifestHolders.add(Placement.best(manifestHolders, plan.servers()).get(0));
        }
        List<CompletableFuture<?>> allocations = new ArrayList<>();
        plan.targets().forEach(servers -> allocations.add(allocate(servers, plan.replication())));
        allocations.add(allocate(manifestHolders, manifestCopies));
        return all(allocations).thenCompose(allocated -> write()).thenCompose(written -> {
            convert.setChunk(wanted.chunk()).setIncompressible(written.getIncompressible());
            if (written.getPartsCount() == 0) {
                abandon();
                return CompletableFuture.completedFuture(null);
            }
            convert.getConversionBuilder()
                    .setPolicy(wanted.policy())
                    .addAllParts(written.getPartsList())
                    .setLiveBytes(wanted.liveBytes())
                    .setManifest(tokens.get(tokens.size() - 1).getChunk());
            atSealing = presences();
            return readBack(written.getPartsList()).thenCompose(sound -> storeManifest());
        });
    }

    CompletableFuture<Void> swap(long raisesAtSurvey) {
        if (convert.hasConversion() && !atSealing.equals(presences())) {
            abandon();
            return CompletableFuture.failedFuture(
                    FsException.of(Code.UNREACHABLE, "A server with a new part has gone down or lost a disk."));
        }
        CompletableFuture<Void> swapped = new CompletableFuture<>();
        context.log().submit(Command.newBuilder().setConvert(convert.setReplicationRaises(raisesAtSurvey)), outcome -> {
            if (convert.hasConversion() && !atSealing.equals(presences())) {
                // An inventory that was taken while the parts were open did not miss them.
                plan.servers().forEach(server -> server.inventoryDueNanos = context.now());
            }
            if (convert.hasConversion()
                    && context.state().chunks.find(tokens.get(0).getChunk()) == null) {
                swapped.completeExceptionally(
                        FsException.of(Code.EAGAIN, "The files or the new parts changed during a conversion."));
            } else {
                swapped.complete(null);
            }
        });
        return swapped;
    }

    void abandon() {
        context.log()
                .submit(Command.newBuilder()
                        .setSeal(ChunkIds.newBuilder().addAllChunks(Lists.transform(tokens, ChunkToken::getChunk))));
    }

    /** Commands are applied in the order in which they were submitted, which puts the tokens in order. */
    private CompletableFuture<Void> allocate(List<ServerDescriptor> servers, int replication) {
        NewChunk.Builder part = NewChunk.newBuilder()
                .setReplication(replication)
                .setTier(wanted.policy().getTier())
                .setCapacity(Integer.MAX_VALUE);
        servers.forEach(server -> part.addCopies(server.id));
        CompletableFuture<Void> allocated = new CompletableFuture<>();
        context.log().submit(Command.newBuilder().setAllocate(part), outcome -> {
            if (outcome instanceof Outcome.Done done) {
                tokens.add(done.reply().getChunk());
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
                        .addAllTargets(tokens.subList(0, plan.targets().size()))
                        .setParityParts(policy.getParityParts())
                        .setCompress(compress)
                        .setOnlyToCompress(compress
                                && !wanted.isDue(
                                        chunk,
                                        policy.toBuilder().clearCompression().build(),
                                        registry))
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
                checks.add(server.order(seal).thenCompose(durable -> server.order(verify)));
            }
        }
        return all(checks);
    }

    /** Last, so that a manifest vouches for its parts. */
    private CompletableFuture<Void> storeManifest() {
        Manifest manifest = PartRecovery.signed(
                context,
                Manifest.newBuilder()
                        .setChunk(wanted.chunk())
                        .setConversion(convert.getConversion())
                        .setReplication(plan.replication()));
        convert.setManifestLength(manifest.getSerializedSize());
        Order.Builder store = Order.newBuilder()
                .setStoreManifest(StoreManifest.newBuilder()
                        .setChunk(manifest.getConversion().getManifest())
                        .setManifest(manifest.toByteString())
                        .setTier(wanted.policy().getTier()));
        return all(manifestHolders.stream().map(server -> server.order(store)).toList());
    }

    private List<Presence> presences() {
        return plan.servers().stream()
                .map(server -> new Presence(server.link(), server.report.getFailedDisksCount()))
                .toList();
    }

    private static CompletableFuture<Void> all(List<? extends CompletableFuture<?>> steps) {
        return CompletableFuture.allOf(steps.toArray(CompletableFuture<?>[]::new));
    }
}
