package io.varve.nativetest.simulation;

import io.varve.client.async.Async;
import io.varve.protocol.chunk.Tiers;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.Tier;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Sets and clears storage policies on a shared tree, between whose two directories files are renamed and linked. */
final class PolicyCalls {
    private final SimClient client;
    private final SharedTree tree;
    private final Simulation sim;

    PolicyCalls(SimClient client, SharedTree tree) {
        this.client = client;
        this.tree = tree;
        sim = client.sim;
    }

    CompletableFuture<?> change() {
        int name = sim.random().nextInt(SharedTree.NAMES);
        if (sim.chance(0.8)) {
            // The root's policy reaches the unpacked trees too, which hold most of the chunks.
            return change(sim.chance(0.3) ? ClientWorkload.ROOT : tree.directoryOf(name));
        }
        return new NameCalls(client, tree)
                .lookUp(name)
                .thenCompose(found -> found.isEmpty()
                        ? Async.done()
                        : Async.ended(change(found.get().handle())));
    }

    private CompletableFuture<?> change(Handle inode) {
        SetAttributes.Builder change = SetAttributes.newBuilder().setInode(inode);
        int dice = sim.random().nextInt(10);
        if (dice < 1) {
            change.setClearPolicy(Empty.getDefaultInstance());
        } else if (dice < 2) {
            change.setReplication(2 + sim.random().nextInt(2));
        } else {
            change.setPolicy(randomPolicy());
        }
        return client.call(
                "set a policy",
                waiter -> client.fs
                        .setAttributes(waiter, change.build())
                        .thenAccept(set -> {})
                        .exceptionallyCompose(Async.recovering(PolicyCalls::excuseUnattainable)));
    }

    /** The cluster may lack the tier, or have too few servers since one was decommissioned. */
    private static CompletableFuture<Void> excuseUnattainable(FsException refusal) throws FsException {
        if (refusal.getMessage().matches("No disk is labelled .*|.*, and the cluster has [0-9]+\\.")) {
            return Async.done();
        }
        throw refusal;
    }

    private Policy randomPolicy() {
        Policy.Builder policy = sim.chance(0.6)
                ? Policy.newBuilder()
                        .setDataParts(sim.pick(List.of(2, 2, 3)))
                        .setParityParts(sim.pick(List.of(1, 2, 2)))
                : Policy.newBuilder().setCopies(sim.pick(List.of(0, 0, 2, 3, 4)));
        return policy.setCompression(sim.chance(0.4) ? Policy.Compression.ZSTD : Policy.Compression.NONE)
                .setTier(sim.chance(0.6) ? Tier.DISK : sim.pick(Tiers.ALL))
                .setAfterSeconds(sim.pick(List.of(0, 0, 5, 40)))
                .build();
    }
}
