package io.varve.meta.leader;

import io.varve.meta.stored.Command;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.wire.Empty;
import java.util.concurrent.TimeUnit;

/** Has the names whose time is up dropped from the trash, one command at a time, so that clients get their turn. */
final class TrashExpiry {
    private final LeaderContext context;
    private boolean underWay;

    TrashExpiry(LeaderContext context) {
        this.context = context;
    }

    void tick() {
        long nowNanos = TimeUnit.MILLISECONDS.toNanos(context.wallMillis().getAsLong());
        if (!underWay && !context.state().trash.expired(nowNanos, 1).isEmpty()) {
            underWay = true;
            context.log().submit(Command.newBuilder().setExpireTrash(Empty.getDefaultInstance()), outcome -> {
                underWay = false;
                tick();
            });
        }
    }
}
