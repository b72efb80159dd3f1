package io.varve.meta.namespace;

import io.varve.meta.state.InodeTable;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.DeferredChange;
import io.varve.protocol.wire.DeferredOutcome;
import io.varve.protocol.wire.Make;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Applies the changes that a client has deferred under its delegations. Each is checked as if it had come alone. */
public final class Replay {
    private Replay() {}

    public static Plan decide(Context context, MetaRequest request) throws FsException {
        FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "A delegation");
        List<DeferredChange> changes = request.getDeferred().getChangesList();
        // A sealed chunk is the one refusal to expect. Finding it first keeps a name from being logged without its
        // bytes.
        for (DeferredChange change : changes) {
            ContentChanges.grownChunks(
                    contextOf(context, change), change.getRequest().getCommit().getExtentsList());
        }
        List<Long> touched = request.getDeferred().getInodesList();
        return new Plan(touched, 0, () -> {
            Set<Long> recalled = new HashSet<>(touched);
            Set<Long> made = new HashSet<>();
            DeferredOutcome.Builder outcome = DeferredOutcome.newBuilder();
            try {
                for (DeferredChange change : changes) {
                    apply(contextOf(context, change), change, recalled, made);
                    outcome.setApplied(outcome.getApplied() + 1);
                }
            } catch (FsException e) {
                outcome.setRefusal(e.failure());
            }
            InodeTable inodes = context.inodes();
            MetaReply.Builder reply = Replies.about(
                    inodes,
                    touched.stream().filter(id -> inodes.find(id) != null).toList());
            Delegating.reserveNumbers(context, request, reply);
            return reply.setDeferred(outcome);
        });
    }

    private static Context contextOf(Context whole, DeferredChange change) {
        return new Context(
                whole.state(),
                change.getRequest().getCaller(),
                whole.session(),
                whole.plausible(change.getTimeNanos()),
                false);
    }

    private static void apply(Context context, DeferredChange change, Set<Long> recalled, Set<Long> made)
            throws FsException {
        MetaRequest request = change.getRequest();
        Plan plan = MirrorGuard.decide(context, request, () -> switch (request.getOpCase()) {
            case MAKE -> make(context, change);
            case LINK -> NameChanges.link(context, request.getLink());
            case REMOVE -> NameChanges.remove(context, request.getRemove());
            case RENAME -> NameChanges.rename(context, request.getRename());
            case SET_ATTRIBUTES -> AttributeChanges.set(context, request.getSetAttributes());
            case COMMIT -> ContentChanges.commit(context, request.getCommit());
            default -> throw FsException.of(Code.MALFORMED, "That kind of change cannot be deferred.");
        });
        MetaState state = context.state();
        long writer = state.sessions.writeLeaseHolder(plan.exclusive());
        if (!recalled.containsAll(plan.touched())
                || (writer != 0 && writer != context.session())
                || !isStillDelegated(context, request, made)) {
            throw FsException.of(Code.EIO, "This client was out of touch while another needed the directory.");
        }
        MetaReply.Builder unused = plan.effect().get();
        if (request.hasMake()) {
            made.add(change.getInode());
        }
    }

    /** After a revocation a new file is still welcome, but another change could undo what another client has done since. */
    private static boolean isStillDelegated(Context context, MetaRequest request, Set<Long> made) {
        if (request.hasSetAttributes()) {
            long id = request.getSetAttributes().getInode().getInode();
            Inode inode = context.inodes().existing(id);
            return made.contains(id) || holds(context, Modes.isDirectory(inode.getMode()) ? id : inode.getParent());
        }
        return !(request.hasRemove() || request.hasRename())
                || Requests.changedNames(request).stream()
                        .allMatch(name -> holds(context, name.getInode().getInode()));
    }

    private static Plan make(Context context, DeferredChange change) throws FsException {
        InodeTable inodes = context.inodes();
        Make request = change.getRequest().getMake();
        long id = change.getInode();
        if (id <= 0
                || id > inodes.lastInodeNumber()
                || inodes.find(id) != null
                || change.getReplication() < 1
                || change.getReplication() > Limits.REPLICATION) {
            throw FsException.of(Code.MALFORMED, "A deferred file needs a reserved number and a replication.");
        }
        Plan making = NameChanges.make(context, request, change.getReplication(), () -> id);
        long directory = request.getName().getInode().getInode();
        Inode before = inodes.existing(directory);
        return new Plan(List.of(directory, id), 0, () -> {
            MetaReply.Builder reply = making.effect().get();
            // A file is logged when it is closed, which may be after later changes to its directory.
            if (before.getCtimeNanos() > context.nowNanos() && context.nowNanos() == change.getTimeNanos()) {
                inodes.store(
                        directory,
                        inodes.existing(directory).toBuilder()
                                .setMtimeNanos(before.getMtimeNanos())
                                .setCtimeNanos(before.getCtimeNanos()));
            }
            if (Modes.isDirectory(request.getMode()) && holds(context, directory)) {
                context.state().delegations.grant(id, context.session());
            }
            return reply;
        });
    }

    private static boolean holds(Context context, long directory) {
        return context.state().delegations.holder(directory) == context.session();
    }
}
