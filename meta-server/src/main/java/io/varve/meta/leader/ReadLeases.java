package io.varve.meta.leader;

import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Callback;
import io.varve.protocol.wire.Inodes;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Who may be caching which inodes. A change recalls the other clients' leases before it is logged, and none is granted
 * to them until it has been applied. The client that makes the change keeps its lease, and learns from the reply.
 */
final class ReadLeases {
    private static final int MAX_PER_CLIENT = 100_000;
    private static final int EVICTED_AT_ONCE = 2000;

    private final Executor locked;
    private final Map<ClientLink, Holder> holders = new HashMap<>();
    private final Map<Long, List<Holder>> holdersByInode = new HashMap<>();
    private final Map<Long, List<Optional<ClientLink>>> changers = new HashMap<>();

    private static final class Holder {
        final ClientLink link;
        /** Oldest first. */
        final Set<Long> leased = new LinkedHashSet<>();

        final Map<Long, CompletableFuture<Void>> recalls = new HashMap<>();

        Holder(ClientLink link) {
            this.link = link;
        }
    }

    ReadLeases(Executor locked) {
        this.locked = locked;
    }

    /** An orphan gets none, so that opening it has to ask the leader; nor does a list of snapshots, which is made up when asked for. */
    boolean grant(ClientLink link, Attributes inode) {
        long id = inode.getHandle().getInode();
        if (!link.caching || link.cacheGone.isDone() || inode.getLinks() == 0 || InodeNumbers.isSnapshotList(id)) {
            return false;
        }
        // An older mount would make its own handle from the cache, without the generation, and be refused every write.
        if (inode.getGeneration() != 0 && link.software.getHighestLevel() < FeatureLevel.SECOND) {
            return false;
        }
        if (isInSnapshotAmong(id, changers.keySet())) {
            return false;
        }
        for (Optional<ClientLink> changer : changers.getOrDefault(id, List.of())) {
            if (!changer.equals(Optional.of(link))) {
                return false;
            }
        }
        Holder holder = holders.computeIfAbsent(link, this::newHolder);
        boolean known = holder.leased.remove(id) || holder.recalls.containsKey(id);
        holder.leased.add(id);
        if (!known) {
            holdersByInode.computeIfAbsent(id, none -> new ArrayList<>(1)).add(holder);
        }
        return true;
    }

    /** To be called between replies, so that no recall overtakes the grant that it takes back. */
    void evictSurplus(ClientLink link) {
        Holder holder = holders.get(link);
        if (holder != null && holder.leased.size() > MAX_PER_CLIENT) {
            recall(holder, holder.leased.stream().limit(EVICTED_AT_ONCE).toList());
        }
    }

    /** Completes under the state's lock when no other client caches these. {@link #endChange} must follow. The changer is null for the leader. */
    CompletableFuture<Void> beginChange(@Nullable ClientLink changer, List<Long> inodes) {
        Map<Holder, List<Long>> affected = new LinkedHashMap<>();
        for (long id : inodes) {
            changers.computeIfAbsent(id, none -> new ArrayList<>(1)).add(Optional.ofNullable(changer));
            for (Holder holder : holdersByInode.getOrDefault(id, List.of())) {
                if (!holder.link.equals(changer)) {
                    affected.computeIfAbsent(holder, none -> new ArrayList<>()).add(id);
                }
            }
        }
        // No reply could tell the changer of all that goes with a snapshot, so its leases are recalled too.
        if (inodes.stream().anyMatch(id -> InodeNumbers.snapshotOf(id) != 0)) {
            holdersByInode.forEach((id, held) -> {
                if (isInSnapshotAmong(id, inodes)) {
                    held.forEach(holder -> affected.computeIfAbsent(holder, none -> new ArrayList<>())
                            .add(id));
                }
            });
        }
        List<CompletableFuture<Void>> waits = new ArrayList<>();
        affected.forEach((holder, ids) -> {
            recall(holder, ids.stream().filter(holder.leased::contains).toList());
            ids.stream().map(holder.recalls::get).filter(Objects::nonNull).forEach(waits::add);
        });
        return CompletableFuture.allOf(waits.toArray(CompletableFuture<?>[]::new));
    }

    void endChange(@Nullable ClientLink changer, List<Long> inodes) {
        inodes.forEach(id -> removeFrom(changers, id, Optional.ofNullable(changer)));
    }

    boolean isHeldByAnother(ClientLink link, long inode) {
        return holdersByInode.getOrDefault(inode, List.of()).stream().anyMatch(holder -> !holder.link.equals(link));
    }

    int count() {
        return holdersByInode.size();
    }

    private static boolean isInSnapshotAmong(long inode, Collection<Long> changed) {
        int snapshot = InodeNumbers.snapshotOf(inode);
        return snapshot != 0 && changed.contains(InodeNumbers.wholeSnapshot(snapshot));
    }

    private Holder newHolder(ClientLink link) {
        Holder holder = new Holder(link);
        link.cacheGone.thenRun(() -> {
            holders.remove(link);
            List<CompletableFuture<Void>> waits = List.copyOf(holder.recalls.values());
            Stream.concat(holder.leased.stream(), holder.recalls.keySet().stream())
                    .forEach(id -> removeFrom(holdersByInode, id, holder));
            holder.leased.clear();
            holder.recalls.clear();
            waits.forEach(wait -> wait.complete(null));
        });
        return holder;
    }

    private void recall(Holder holder, List<Long> inodes) {
        if (inodes.isEmpty()) {
            return;
        }
        CompletableFuture<Void> done = new CompletableFuture<>();
        for (long id : inodes) {
            holder.leased.remove(id);
            CompletableFuture<Void> earlier = holder.recalls.put(id, done);
            if (earlier != null) {
                done.thenRun(() -> earlier.complete(null));
            }
        }
        holder.link
                .callBack(Callback.newBuilder().setRecall(Inodes.newBuilder().addAllInodes(inodes)))
                .thenRunAsync(
                        () -> {
                            for (long id : inodes) {
                                if (holder.recalls.remove(id, done) && !holder.leased.contains(id)) {
                                    removeFrom(holdersByInode, id, holder);
                                }
                            }
                            done.complete(null);
                        },
                        locked);
    }

    private static <T> void removeFrom(Map<Long, List<T>> lists, long key, T item) {
        lists.computeIfPresent(key, (same, list) -> list.remove(item) && list.isEmpty() ? null : list);
    }
}
