package io.varve.meta.leader;

import io.varve.meta.state.TrashTable;
import io.varve.meta.stored.Command;
import io.varve.meta.upkeep.LeaderContext;
import java.util.OptionalLong;

/** Advances the trash's clock, and so has names dropped: one command at a time, so that clients get their turn. */
final class TrashExpiry {
    private final LeaderContext context;
    private boolean underWay;
    /** Up to when the time has been logged. Empty while the trash is. */
    private OptionalLong countedNanos = OptionalLong.empty();

    TrashExpiry(LeaderContext context) {
        this.context = context;
    }

    void tick() {
        TrashTable trash = context.state().trash;
        if (trash.count() == 0 || countedNanos.isEmpty()) {
            countedNanos = trash.count() == 0 ? OptionalLong.empty() : OptionalLong.of(context.now());
            return;
        }
        long elapsed = context.now() - countedNanos.getAsLong();
        if (!underWay
                && (elapsed >= TrashTable.CLOCK_PERIOD.toNanos()
                        || !trash.expired(elapsed, 1).isEmpty())) {
            underWay = true;
            countedNanos = OptionalLong.of(countedNanos.getAsLong() + elapsed);
            context.log().submit(Command.newBuilder().setExpireTrash(elapsed), outcome -> {
                underWay = false;
                tick();
            });
        }
    }
}
