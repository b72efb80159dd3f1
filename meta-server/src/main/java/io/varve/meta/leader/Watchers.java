package io.varve.meta.leader;

import io.varve.meta.namespace.MirrorView;
import io.varve.meta.namespace.Watching;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.Events;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Watch;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Holds a watcher's call until there is something to tell it, or for a few seconds. */
final class Watchers {
    private static final Duration LONGEST_WAIT = Duration.ofSeconds(5);

    private final LeaderContext context;
    private List<Waiting> waiting = new ArrayList<>();

    private record Waiting(Call call, MetaRequest request, long cursor, long sinceNanos) {}

    Watchers(LeaderContext context) {
        this.context = context;
    }

    /** A call with no cursor is answered at once, with the present one. */
    void begin(Call call, MetaRequest request) {
        Watch watch = request.getWatch();
        serve(new Waiting(call, request, watch.hasCursor() ? watch.getCursor() : lastCursor(watch), context.now()));
    }

    void wake() {
        List<Waiting> asleep = waiting;
        waiting = new ArrayList<>();
        asleep.forEach(this::serve);
    }

    private long lastCursor(Watch watch) {
        return MirrorView.lastCursor(context.state(), watch.getDirectory().getInode());
    }

    private void serve(Waiting watcher) {
        Watch watch = watcher.request().getWatch();
        try {
            Events events = Watching.read(
                    context.state(),
                    watcher.request().getCaller(),
                    watch.getDirectory().getInode(),
                    watcher.cursor());
            if (events.getEventsCount() > 0
                    || events.getCursor() < lastCursor(watch)
                    || !watch.hasCursor()
                    || context.hasPassed(LONGEST_WAIT, watcher.sinceNanos())) {
                watcher.call().reply(MetaReply.newBuilder().setEvents(events).build());
            } else {
                waiting.add(new Waiting(watcher.call(), watcher.request(), events.getCursor(), watcher.sinceNanos()));
            }
        } catch (FsException e) {
            watcher.call().fail(e);
        }
    }
}
