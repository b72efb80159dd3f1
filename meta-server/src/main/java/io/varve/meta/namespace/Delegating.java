package io.varve.meta.namespace;

import io.varve.meta.state.Ancestor;
import io.varve.meta.state.InodeTable;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.wire.Delegation;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.Range;
import io.varve.protocol.wire.Summary;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** Grants delegations, but only on directories in which nothing that a client may defer can be refused. */
public final class Delegating {
    /** With the directories that a holder may make below it, this stays far from the limit on depth. */
    private static final int MAX_DEPTH = 256;

    /** What a quota must have left: several times the names that a client can defer, and its buffers times nine copies. */
    private static final long NAMES_LEFT = 4 * Limits.DEFERRED_CHANGES;

    private static final long BYTES_LEFT = 1L << 30;

    private Delegating() {}

    /** Adds to the reply of a change that has just been applied, which has shown that its caller may change these names. */
    public static void grant(Context context, MetaRequest request, int defaultReplication, MetaReply.Builder reply) {
        Set<Long> directories = new LinkedHashSet<>();
        Requests.changedNames(request)
                .forEach(name -> directories.add(name.getInode().getInode()));
        if (Modes.isDirectory(request.getMake().getMode())) {
            directories.add(reply.getInodes(0).getHandle().getInode());
        }
        MetaState state = context.state();
        for (long id : directories) {
            Inode directory = state.inodes.existing(id);
            List<Ancestor> above = new ArrayList<>();
            Usage.climb(state.inodes, id, (each, ancestor) -> above.add(ancestor) && above.size() <= MAX_DEPTH);
            if (directory.getDefaultAcl().isEmpty()
                    && above.size() <= MAX_DEPTH
                    && above.stream().noneMatch(Delegating::isNearlyFull)
                    && Permissions.allows(directory, context.caller(), Permissions.WRITE | Permissions.EXECUTE)
                    && !state.delegations.isHeldAgainst(id, context.session())) {
                state.delegations.grant(id, context.session());
                Policy policy = InheritedPolicies.in(state.inodes, id);
                Delegation.Builder terms = Delegation.newBuilder();
                reply.addDelegations((policy.equals(Policies.NONE) ? terms : terms.setPolicy(policy))
                        .setDirectory(id)
                        .setReplication(
                                directory.getReplication() == 0 ? defaultReplication : directory.getReplication())
                        .setUnderQuota(above.stream().anyMatch(Ancestor::hasQuota))
                        .setHasSnapshots(!state.snapshots.of(id).isEmpty()));
            }
        }
        if (reply.getDelegationsCount() > 0) {
            reserveNumbers(context, request, reply);
        }
    }

    public static Plan giveBack(Context context) throws FsException {
        FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "A delegation");
        return new Plan(List.of(), 0, () -> {
            context.state().delegations.dropSession(context.session());
            return MetaReply.newBuilder();
        });
    }

    /** The inode that the name leads to, or zero. No permission is checked. */
    public static long boundTo(InodeTable inodes, Name name) {
        Inode directory = inodes.find(name.getInode().getInode());
        return directory == null || !Modes.isDirectory(directory.getMode())
                ? 0
                : DirectoryName.boundTo(inodes, directory, name.getName());
    }

    /** The sessions that hold a delegation at or below any of these directories. */
    public static Set<Long> holdersBelow(MetaState state, Set<Long> tops) {
        Set<Long> holders = new LinkedHashSet<>();
        for (long session : tops.isEmpty() ? Set.<Long>of() : state.delegations.sessions()) {
            Set<Long> seen = new HashSet<>();
            for (long directory : state.delegations.directoriesOf(session)) {
                Usage.climb(
                        state.inodes,
                        state.inodes.find(directory) == null ? 0 : directory,
                        (id, above) -> seen.add(id));
            }
            if (tops.stream().anyMatch(seen::contains)) {
                holders.add(session);
            }
        }
        return holders;
    }

    /** The directories at or above these inodes whose quotas leave too little room for delegations. */
    public static Set<Long> nearlyFullAbove(InodeTable inodes, Collection<Long> ids) {
        Set<Long> full = new HashSet<>();
        Set<Long> seen = new HashSet<>();
        for (long id : inodes.hasHadQuotas() ? ids : List.<Long>of()) {
            Inode inode = inodes.find(id);
            long directory = inode == null ? 0 : Modes.isDirectory(inode.getMode()) ? id : inode.getParent();
            Usage.climb(inodes, directory, (each, above) -> {
                if (isNearlyFull(above)) {
                    full.add(each);
                }
                return seen.add(each);
            });
        }
        return full;
    }

    static void reserveNumbers(Context context, MetaRequest request, MetaReply.Builder reply) {
        long count = Math.min(Integer.toUnsignedLong(request.getWantedInodeNumbers()), Limits.DEFERRED_CHANGES);
        if (count > 0) {
            reply.setReservedInodeNumbers(Range.newBuilder()
                    .setOffset(context.inodes().skipNumbers(count))
                    .setLength(count));
        }
    }

    private static boolean isNearlyFull(Ancestor directory) {
        if (!directory.hasQuota()) {
            return false;
        }
        Summary total = directory.getBelow();
        return (total.getNameQuota() != 0 && total.getNameQuota() - Usage.names(total) < NAMES_LEFT)
                || Usage.bytesLeft(total) < BYTES_LEFT;
    }
}
