package io.varve.client.mirror;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.varve.client.async.CallerLoop;
import io.varve.client.async.Waiter;
import io.varve.client.diff.Node;
import io.varve.client.diff.Share;
import io.varve.client.diff.TreeUpdate;
import io.varve.client.diff.UpdateListener;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.MirrorTarget;
import io.varve.protocol.wire.UpdateProgress;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Brings the target's live tree to the pending snapshot of the source, from wherever an earlier run has got to. */
public final class Shipment {

    private static final int MAX_SHARES = 16;

    // The keys of the target's records of progress.
    private static final int MAIN = 0;
    private static final int SHARE_COUNT = 1;
    private static final int FIRST_SHARE = 2;

    private final MirrorDirectory source;
    private final MirrorMeter meter;
    private final @Nullable Stat before;
    private final Stat after;
    private MirrorDirectory live;

    Shipment(MirrorDirectory source, MirrorDirectory target, MirrorTarget state, MirrorMeter meter) throws FsException {
        this.source = source;
        this.meter = meter;
        before = state.hasOrigin() ? source.require(state.getOrigin()) : null;
        after = source.require(state.getPending());
        live = target.inRound(state.getRound());
    }

    /** A copier's part. */
    public static void copyShare(
            MirrorDirectory source, MirrorDirectory target, long round, int share, MirrorMeter meter)
            throws FsException {
        MirrorTarget state = target.mirrors().getTarget();
        if (!source.is(state.getSource()) || state.getRound() != round || share < 0 || share >= shareCount(state)) {
            throw FsException.of(Code.EBUSY, "The target is not waiting for that share of that round.");
        }
        new Shipment(source, target, state, meter).apply(Share.of(share, shareCount(state)), FIRST_SHARE + share);
    }

    /** Returns the target as the round sees it, whose number has risen if a copier had to be fenced off. */
    MirrorDirectory run(List<String> copiers, Copiers remote) throws FsException {
        MirrorTarget state = live.mirrors().getTarget();
        int shares = shareCount(state);
        if (shares == 0 && copiers.size() > 1 && !state.containsProgress(MAIN)) {
            shares = Math.min(MAX_SHARES, copiers.size());
            live.step(save(SHARE_COUNT, ByteString.copyFrom(new byte[] {(byte) shares})));
        }
        if (shares == 0) {
            apply(Share.ALL, MAIN);
            return live;
        }
        apply(Share.FIRST, MAIN);
        Deque<Integer> left =
                IntStream.range(0, shares).boxed().collect(Collectors.toCollection(ConcurrentLinkedDeque::new));
        Set<String> working = new LinkedHashSet<>(copiers);
        while (!left.isEmpty() && !working.isEmpty()) {
            spread(left, working, remote);
        }
        for (int share : left) {
            apply(Share.of(share, shares), FIRST_SHARE + share);
        }
        apply(Share.LAST, MAIN);
        return live;
    }

    /** Gives each copier one share. One that fails is dropped, and its share is left. */
    private void spread(Deque<Integer> left, Set<String> working, Copiers remote) throws FsException {
        int atOnce = Math.min(left.size(), working.size());
        long bandwidth = meter.bandwidth() == 0 ? 0 : Math.max(1, meter.bandwidth() / atOnce);
        long round = live.caller().getMirrorRound();
        Set<String> failed = ConcurrentHashMap.newKeySet();
        Walk walk = new Walk();
        for (String copier : Iterables.limit(working, atOnce)) {
            int share = left.remove();
            walk.add(() -> {
                try {
                    remote.copy(copier, round, share, bandwidth, meter);
                } catch (FsException e) {
                    meter.remark(
                            "The compute daemon at %s did not copy its share of %s, so another will: %s",
                            copier, source.path(), e.getMessage());
                    failed.add(copier);
                    left.add(share);
                }
            });
        }
        walk.finish();
        if (working.removeAll(failed)) {
            live = Mirror.fenceOffOthers(live);
        }
    }

    private void apply(Share share, int key) throws FsException {
        MirrorDirectory target = live;
        Map<Integer, ByteString> saved = target.mirrors().getTarget().getProgressMap();
        UpdateProgress progress;
        try {
            progress = UpdateProgress.parseFrom(saved.getOrDefault(key, saved.getOrDefault(MAIN, ByteString.EMPTY)));
        } catch (InvalidProtocolBufferException e) {
            throw FsException.of(Code.EINVAL, "The round's saved progress cannot be read: %s", e.getMessage());
        }
        Stat top = target.stat();
        CallerLoop.run(waiter -> TreeUpdate.copying(
                        source.fs().async(),
                        before,
                        after,
                        target.fs().async(),
                        top,
                        progress,
                        listener(waiter, target, key))
                .shownAs(source.path())
                .run(waiter, share));
    }

    private UpdateListener listener(Waiter waiter, MirrorDirectory target, int key) {
        return new UpdateListener() {
            @Override
            public CompletableFuture<Void> save(UpdateProgress progress) {
                return target.step(waiter, Shipment.save(key, progress.toByteString()))
                        .thenAccept(answer -> {});
            }

            @Override
            public CompletableFuture<Void> beforeCopying(long bytes) {
                return meter.reserve(bytes).thenRun(() -> meter.add(0, bytes));
            }

            @Override
            public void updated(Node node) {
                meter.add(1, 0);
            }
        };
    }

    private static MirrorStep.Builder save(int key, ByteString progress) {
        return MirrorStep.newBuilder()
                .setSave(MirrorStep.Save.newBuilder().setShare(key).setProgress(progress));
    }

    /** Zero for a round that one process does whole. */
    private static int shareCount(MirrorTarget state) {
        ByteString count = state.getProgressOrDefault(SHARE_COUNT, ByteString.EMPTY);
        return count.isEmpty() ? 0 : count.byteAt(0);
    }
}
