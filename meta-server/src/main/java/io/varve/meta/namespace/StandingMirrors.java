package io.varve.meta.namespace;

import io.varve.meta.state.MirrorTable;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Capability;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.StandingMirror;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Setting up and stopping the mirrors that the cluster runs, and recording how each is doing. */
final class StandingMirrors {
    private static final int MAX_IN_CLUSTER = 1000;
    private static final int MAX_PER_USER = 100;
    private static final long LEAST_EVERY_MILLIS = 1000;
    private static final long MOST_EVERY_MILLIS = Duration.ofDays(3650).toMillis();

    private StandingMirrors() {}

    /** It replaces one with the same target. The rounds will have the caller's permissions. */
    static Plan stand(Context context, long id, Inode directory, StandingMirror request) throws FsException {
        MirrorTable table = context.state().mirrors;
        Caller caller = context.caller();
        Permissions.requireOwner(directory, caller);
        if (request.getEveryMillis() < LEAST_EVERY_MILLIS || request.getEveryMillis() > MOST_EVERY_MILLIS) {
            throw FsException.of(Code.EINVAL, "A standing mirror's period is from a second to ten years.");
        }
        StandingMirror old = table.standing(id, request);
        List<StandingMirror> all = table.standing();
        if (old != null) {
            requireOwn(old, caller);
        } else if (all.size() >= MAX_IN_CLUSTER
                || (!Usage.maySetQuotas(context)
                        && all.stream().filter(each -> isOwn(each, caller)).count() >= MAX_PER_USER)) {
            throw FsException.of(
                    Code.ENOSPC,
                    "A cluster has at most %d standing mirrors, and a user %d.",
                    MAX_IN_CLUSTER,
                    MAX_PER_USER);
        }
        StandingMirror mirror = request.toBuilder()
                .setDirectory(id)
                .setOwner(caller)
                .setSinceMillis(TimeUnit.NANOSECONDS.toMillis(context.nowNanos()))
                .build();
        return changing(() -> table.put(mirror));
    }

    static Plan stop(Context context, long id, StandingMirror request) throws FsException {
        StandingMirror mirror = require(context, id, request);
        return changing(() -> context.state().mirrors.remove(mirror));
    }

    static Plan report(Context context, long id, StandingMirror request) throws FsException {
        StandingMirror.Builder mirror =
                require(context, id, request).toBuilder().setState(request.getState());
        // A round that began before the mirror was set up anew must not bring the old credential back.
        if (mirror.getSinceMillis() != request.getSinceMillis()) {
            throw FsException.of(Code.ENOENT, "The standing mirror has been replaced.");
        }
        if (request.hasAccess()) {
            mirror.setAccess(request.getAccess());
        }
        return changing(() -> context.state().mirrors.put(mirror.build()));
    }

    static boolean isOwn(StandingMirror mirror, Caller caller) {
        return mirror.getOwner().getUid() == caller.getUid() || Capability.FOWNER.isHeldBy(caller);
    }

    private static StandingMirror require(Context context, long id, StandingMirror like) throws FsException {
        StandingMirror mirror = context.state().mirrors.standing(id, like);
        if (mirror == null) {
            throw FsException.of(Code.ENOENT, "The directory has no standing mirror with that target.");
        }
        requireOwn(mirror, context.caller());
        return mirror;
    }

    private static void requireOwn(StandingMirror mirror, Caller caller) throws FsException {
        if (!isOwn(mirror, caller)) {
            throw FsException.of(Code.EPERM, "The standing mirror is another user's.");
        }
    }

    private static Plan changing(Runnable effect) {
        return new Plan(List.of(), 0, () -> {
            effect.run();
            return MetaReply.newBuilder();
        });
    }
}
