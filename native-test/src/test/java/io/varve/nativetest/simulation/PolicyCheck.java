package io.varve.nativetest.simulation;

import io.varve.meta.namespace.ExtentMap;
import io.varve.meta.namespace.InheritedPolicies;
import io.varve.meta.namespace.Links;
import io.varve.meta.state.Conversions;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.Past;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Inode;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.PolicyProgress;
import io.varve.protocol.wire.Tier;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Whether a cluster at rest stores its files as their policies say. Nobody waits, so the leader must get there by itself. */
final class PolicyCheck {
    private final Simulation sim;
    private final SimCluster cluster;
    private final StoredData data;

    PolicyCheck(Simulation sim, SimCluster cluster, StoredData data) {
        this.sim = sim;
        this.cluster = cluster;
        this.data = data;
    }

    Optional<String> unmet() {
        CompletableFuture<MetaReply> answer =
                cluster.askLeader(MetaRequest.newBuilder().setStatus(Empty.getDefaultInstance()));
        sim.runUntil(answer::isDone);
        if (answer.isCompletedExceptionally()) {
            return Optional.of("no leader answers");
        }
        ClusterStatus status = answer.join().getStatus();
        PolicyProgress progress = status.getPolicyProgress();
        if (progress.getPendingBytes() > 0) {
            // Lost bytes cannot be moved, and a decommissioned server may have been needed.
            boolean excused =
                    data.mayLose || status.getChunkServersList().stream().anyMatch(ChunkServerStatus::getDraining);
            return excused ? Optional.empty() : Optional.of("the leader reports " + progress);
        }
        boolean spilled = status.getTiersList().stream().anyMatch(tier -> tier.getSpilledCopies() > 0);
        boolean hasPlainDisks = cluster.tiers.containsValue(Tier.DISK);
        Map<Long, List<StoredData.Copy>> copies = spilled || !hasPlainDisks || data.mayLose ? Map.of() : data.copies();
        return cluster.readState(cluster.leader(), state -> {
            List<String> faults = new ArrayList<>();
            state.inodes().forEach((id, record) -> {
                Inode inode = Inode.parseFrom(Table.unstamp(record));
                if (Modes.isRegular(inode.getMode()) && inode.getLinks() > 0) {
                    checkFile(state, id, inode, faults);
                }
            });
            state.chunks().forEach((id, record) -> {
                Tier tier = Chunk.parseFrom(Table.unstamp(record)).getTier();
                List<StoredData.Copy> files = copies.getOrDefault(id, List.of());
                // A disk that has come back may hold a second file of the chunk.
                files.stream()
                        .filter(copy -> files.stream()
                                .noneMatch(file ->
                                        file.machine() == copy.machine() && cluster.tiers.get(file.disk()) == tier))
                        .forEach(copy -> faults.add(copy + " is not on the tier " + tier));
            });
            return faults.stream().findFirst();
        });
    }

    /** The nearest policy that is set now, above where the view shows the inode's first name. */
    static Policy inForce(Past view, Past present, long id) {
        for (long at = id; ; ) {
            Inode shown = view.find(at);
            Inode setting = present.find(at) != null ? present.find(at) : shown;
            if (shown == null || setting.hasPolicy() || shown.getParent() == at) {
                return setting == null ? Policies.NONE : setting.getPolicy();
            }
            at = shown.getParent();
        }
    }

    private static void checkFile(FrozenState state, long id, Inode file, List<String> faults) throws IOException {
        Past present = state.past(Long.MAX_VALUE, version -> {});
        for (long directory : Links.directories(present, file)) {
            Inode setting = file;
            boolean underQuota = false;
            for (long at = directory; ; at = present.existing(at).getParent()) {
                Inode above = present.existing(at);
                setting = setting.hasPolicy() ? setting : above;
                underQuota |= above.getBelow().getByteQuota() != 0;
                if (above.getParent() == at) {
                    break;
                }
            }
            Policy policy = setting.getPolicy();
            int losses = Policies.lossesBorne(policy, InheritedPolicies.ownCopies(file));
            List<Extent> extents = ExtentMap.within(present, file.getContent(), 0, Long.MAX_VALUE, Integer.MAX_VALUE);
            for (Extent extent : underQuota ? List.<Extent>of() : extents) {
                Chunk chunk = Chunk.parseFrom(state.chunks().get(extent.getChunk()));
                boolean awaitsCoding =
                        Policies.isCoded(policy) && policy.getAfterSeconds() > 0 && !Conversions.isCoded(chunk);
                if (chunk.getReplication() <= losses && !awaitsCoding) {
                    faults.add("inode %d under %s lies in chunk %x, which bears %d losses"
                            .formatted(id, Policies.options(policy), extent.getChunk(), chunk.getReplication() - 1));
                }
            }
        }
    }
}
