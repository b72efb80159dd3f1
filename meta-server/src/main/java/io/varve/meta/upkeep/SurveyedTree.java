package io.varve.meta.upkeep;

import com.google.common.collect.Lists;
import io.varve.meta.namespace.Links;
import io.varve.meta.namespace.Usage;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.Past;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.meta.FileNames;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.PolicyProgress;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a survey knows of the directories in a frozen state: the policy in force in each, the quotas and snapshots above it,
 * and how far the files below it are from their policies. Each directory is read once, when it is first asked about.
 */
final class SurveyedTree {
    private final Past present;
    private final boolean hasHadPolicies;
    private final Map<Long, Long> newestSnapshotEpochs = new HashMap<>();
    /** Each comes after its parent. */
    private final Map<Long, Directory> directories = new LinkedHashMap<>();
    /** By their numbers in a snapshot. */
    private final Map<Long, Rule> inSnapshots = new HashMap<>();

    private final Directory nowhere = new Directory(null, new Rule(Policies.NONE, false), -1, null);

    /** What holds in a directory. */
    private record Rule(Policy policy, boolean inTrash) {
        /** For a directory in this one. The records differ for one in a snapshot, whose policy is the present one. */
        Rule below(Inode named, Inode setting) {
            if (setting.hasPolicy()) {
                return new Rule(setting.getPolicy(), false);
            }
            // Converting what has been deleted back to copies would only fill the disks, so a .Trash is left as it is.
            return named.getName().equals(FileNames.TRASH) ? new Rule(policy, true) : this;
        }
    }

    static final class Directory {
        /** A record that was written in this epoch or before is in a snapshot, unless it has been moved here since. */
        final long snapshotEpoch;

        private final Rule rule;
        private final @Nullable Directory parent;
        private final @Nullable Quota quota;
        private PolicyProgress.@Nullable Builder progress;

        private Directory(@Nullable Directory parent, Rule rule, long snapshotEpoch, @Nullable Quota quota) {
            this.parent = parent;
            this.rule = rule;
            this.snapshotEpoch = snapshotEpoch;
            this.quota = quota;
        }

        boolean isUnderQuota() {
            return quota != null;
        }

        /** Sets the bytes aside in every quota above, if each has them left. */
        boolean claim(long bytes) {
            for (Quota each = quota; each != null; each = each.above) {
                if (each.bytesLeft < bytes) {
                    return false;
                }
            }
            for (Quota each = quota; each != null; each = each.above) {
                each.bytesLeft -= bytes;
            }
            return true;
        }

        PolicyProgress.Builder progress() {
            progress = progress != null ? progress : PolicyProgress.newBuilder();
            return progress;
        }
    }

    private static final class Quota {
        final @Nullable Quota above;
        long bytesLeft;

        Quota(@Nullable Quota above, long bytesLeft) {
            this.above = above;
            this.bytesLeft = bytesLeft;
        }
    }

    SurveyedTree(FrozenState state) {
        present = state.past(Long.MAX_VALUE, number -> {});
        hasHadPolicies = state.block().getHasHadPolicies();
        state.block()
                .getSnapshotsList()
                .forEach(snapshot ->
                        newestSnapshotEpochs.merge(snapshot.getDirectory(), snapshot.getEpoch(), Math::max));
    }

    /** Zero is no directory. */
    Directory directory(long id) {
        Deque<Map.Entry<Long, Inode>> unread = new ArrayDeque<>();
        long at = id;
        while (at != 0 && !directories.containsKey(at)) {
            Inode inode = present.existing(at);
            unread.push(Map.entry(at, inode));
            at = inode.getParent() == at ? 0 : inode.getParent();
        }
        Directory reached = directories.getOrDefault(at, nowhere);
        for (Map.Entry<Long, Inode> next : unread) {
            Inode inode = next.getValue();
            reached = new Directory(
                    reached,
                    reached.rule.below(inode, inode),
                    Math.max(reached.snapshotEpoch, newestSnapshotEpochs.getOrDefault(next.getKey(), -1L)),
                    inode.getBelow().getByteQuota() == 0
                            ? reached.quota
                            : new Quota(reached.quota, Usage.bytesLeft(inode.getBelow())));
            directories.put(next.getKey(), reached);
        }
        return reached;
    }

    /** The policies that a file has by its names. An orphan, or a file with all its names in a .Trash, has none. */
    List<Policy> policiesOf(Inode file) {
        if (file.getLinks() == 0) {
            return List.of();
        }
        if (file.hasPolicy() || !hasHadPolicies) {
            return List.of(file.getPolicy());
        }
        return policiesBy(Links.directories(present, file).stream()
                .map(id -> directory(id).rule)
                .toList());
    }

    /** The same for a file as a snapshot shows it. It lies where it lay then, under the policies that are set there now. */
    List<Policy> policiesIn(Snapshot snapshot, Past past, long id, Inode file) {
        Inode setting = hasHadPolicies ? latest(id, file) : file;
        if (setting.hasPolicy() || !hasHadPolicies) {
            return List.of(setting.getPolicy());
        }
        return policiesBy(Links.directories(past, file).stream()
                .flatMap(directory -> ruleIn(snapshot, past, directory).stream())
                .toList());
    }

    /** Whether a directory that the snapshot shows has been moved, with all below it, to where another policy holds. */
    boolean hasLeftItsPolicy(Snapshot snapshot, Past past, long id) {
        Inode now = hasHadPolicies ? present.find(id) : null;
        return now != null
                && now.getLinks() > 0
                && !Optional.of(directory(id).rule).equals(ruleIn(snapshot, past, id));
    }

    /** For each directory with anything to report, the sums of all below it. To be called once. */
    Map<Long, PolicyProgress> progress() {
        Map<Long, PolicyProgress> sums = new HashMap<>();
        for (Map.Entry<Long, Directory> entry : Lists.reverse(List.copyOf(directories.entrySet()))) {
            Directory directory = entry.getValue();
            if (directory.progress != null && directory.parent != null) {
                PolicyProgress sum = directory.progress.build();
                sums.put(entry.getKey(), sum);
                PolicyProgress.Builder above = directory.parent.progress();
                above.setPendingBytes(above.getPendingBytes() + sum.getPendingBytes())
                        .setTooYoungBytes(above.getTooYoungBytes() + sum.getTooYoungBytes())
                        .setSharedBytes(above.getSharedBytes() + sum.getSharedBytes())
                        .setOverQuotaBytes(above.getOverQuotaBytes() + sum.getOverQuotaBytes())
                        .setSpilledBytes(above.getSpilledBytes() + sum.getSpilledBytes());
            }
        }
        return sums;
    }

    private Optional<Rule> ruleIn(Snapshot snapshot, Past past, long directory) {
        Deque<Map.Entry<Long, Inode>> unread = new ArrayDeque<>();
        long at = directory;
        while (at != snapshot.getDirectory() && !inSnapshots.containsKey(numberIn(snapshot, at))) {
            Inode inode = past.find(at);
            if (inode == null || inode.getParent() == at) {
                // The file has another name, which lay outside the snapshot.
                return Optional.empty();
            }
            unread.push(Map.entry(at, inode));
            at = inode.getParent();
        }
        Rule reached = inSnapshots.getOrDefault(numberIn(snapshot, at), directory(snapshot.getDirectory()).rule);
        for (Map.Entry<Long, Inode> next : unread) {
            reached = reached.below(next.getValue(), latest(next.getKey(), next.getValue()));
            inSnapshots.put(numberIn(snapshot, next.getKey()), reached);
        }
        return Optional.of(reached);
    }

    private Inode latest(long id, Inode old) {
        return Objects.requireNonNullElse(present.find(id), old);
    }

    private static List<Policy> policiesBy(List<Rule> rules) {
        return rules.stream().allMatch(Rule::inTrash)
                ? List.of()
                : rules.stream().map(Rule::policy).distinct().toList();
    }

    private static long numberIn(Snapshot snapshot, long directory) {
        return InodeNumbers.inSnapshot(snapshot.getNumber(), directory);
    }
}
