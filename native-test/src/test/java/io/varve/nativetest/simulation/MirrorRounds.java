package io.varve.nativetest.simulation;

import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFs;
import io.varve.client.model.Stat;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MirrorChange;
import io.varve.protocol.wire.MirrorQuery;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.MirrorTarget;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/**
 * A mirror's target, whose rounds several clients run and take from each other. Each round gives three symlinks its own
 * number. Whatever their caches hold, the other clients must see one round whole, none older than the last that was
 * acknowledged, and be able to change nothing.
 */
final class MirrorRounds {
    private static final List<ByteString> LINKS =
            Stream.of("a", "b", "c").map(ByteString::copyFromUtf8).toList();

    /** Whose claims may have taken effect. */
    private final List<Handle> claimed = new ArrayList<>();

    private Handle target;
    private long acknowledged;

    /** The client must not cache, since only it sees the live tree. */
    CompletableFuture<?> round(SimClient client, ByteString unusedName) {
        if (target == null) {
            return client.call("claim a target", waiter -> claim(client, waiter, unusedName));
        }
        return client.call(
                "mirror a round",
                waiter -> begin(client, waiter, target).thenCompose(state -> {
                    AsyncFs live = inRound(client, state);
                    ByteString number = ByteString.copyFromUtf8(Long.toString(state.getRound()));
                    return step(
                                    live,
                                    waiter,
                                    target,
                                    MirrorStep.newBuilder().setStage(MirrorStep.Stage.getDefaultInstance()))
                            .thenCompose(staged -> Async.forEach(LINKS, name -> replace(live, waiter, name, number)))
                            .thenCompose(all -> step(
                                    live,
                                    waiter,
                                    target,
                                    MirrorStep.newBuilder()
                                            .setFinish(MirrorStep.Finish.newBuilder()
                                                    .setSnapshot(number))))
                            .thenCompose(finished -> {
                                acknowledged = Math.max(acknowledged, state.getRound());
                                return client.fs.changeSnapshot(waiter, target, state.getShownName(), ByteString.EMPTY);
                            });
                }));
    }

    CompletableFuture<?> look(SimClient client) {
        long least = acknowledged;
        if (least == 0) {
            return Async.done();
        }
        if (client.sim.chance(0.2)) {
            return client.call("write to a target", waiter -> client.fs.remove(waiter, target, LINKS.get(0), false))
                    .thenAccept(result -> {
                        if (result.succeeded() || result.code() == Code.ENOENT) {
                            client.sim.fail("%s reached the live tree of a mirror's target", client);
                        }
                    });
        }
        return client.call("list a target", waiter -> client.fs.list(waiter, target, ByteString.EMPTY, true))
                .thenCompose(listed -> {
                    if (listed.succeeded()) {
                        List<Long> rounds = listed.value().entries().stream()
                                .map(entry -> roundOf(entry.stat()))
                                .toList();
                        if (rounds.size() != LINKS.size() || Set.copyOf(rounds).size() != 1 || rounds.get(0) < least) {
                            client.sim.fail("%s saw the rounds %s in a target after round %d", client, rounds, least);
                        }
                    }
                    return client.sleep(client.sim.millisBetween(1, 3000));
                })
                .thenCompose(woke -> lookUp(client));
    }

    /** So that they can be deleted. */
    CompletableFuture<Void> promoteAll(SimClient client, Waiter waiter) {
        return Async.forEach(
                claimed,
                top -> client.core
                        .session()
                        .ask(
                                waiter,
                                client.fs
                                        .request()
                                        .setMirrors(MirrorQuery.newBuilder().setDirectory(top)))
                        .thenCompose(known -> !known.reply().getMirror().hasTarget()
                                ? Async.done()
                                : begin(client, waiter, top)
                                        .thenCompose(state -> step(
                                                inRound(client, state),
                                                waiter,
                                                top,
                                                MirrorStep.newBuilder().setPromote(Empty.getDefaultInstance())))
                                        .thenAccept(promoted -> {})));
    }

    private CompletableFuture<Void> lookUp(SimClient client) {
        long least = acknowledged;
        return client.call("look into a target", waiter -> client.fs.find(waiter, target, client.sim.pick(LINKS)))
                .thenAccept(found -> {
                    if (found.succeeded()
                            && found.value().map(MirrorRounds::roundOf).orElse(0L) < least) {
                        client.sim.fail("%s did not see round %d in a target", client, least);
                    }
                });
    }

    private CompletableFuture<Void> claim(SimClient client, Waiter waiter, ByteString name) {
        return client.fs
                .make(waiter, ClientWorkload.ROOT, name, Modes.DIRECTORY | 0755, 0, 0)
                .thenCompose(made -> {
                    claimed.add(made.handle());
                    return step(
                                    client.fs,
                                    waiter,
                                    made.handle(),
                                    MirrorStep.newBuilder()
                                            .setClaim(MirrorStep.Claim.newBuilder()
                                                    .setSnapshot(name)))
                            .thenAccept(state -> target = target == null ? made.handle() : target);
                });
    }

    private CompletableFuture<Void> replace(AsyncFs live, Waiter waiter, ByteString name, ByteString number) {
        return live.find(waiter, target, name)
                .thenCompose(old -> old.isEmpty() ? Async.done() : live.remove(waiter, target, name, false))
                .thenCompose(removed -> live.symlink(waiter, target, name, number))
                .thenAccept(made -> {});
    }

    private static CompletableFuture<MirrorTarget> begin(SimClient client, Waiter waiter, Handle top) {
        return step(
                client.fs,
                waiter,
                top,
                MirrorStep.newBuilder().setBegin(MirrorStep.Begin.newBuilder().setTakeOver(true)));
    }

    private static AsyncFs inRound(SimClient client, MirrorTarget state) {
        return client.core.as(
                () -> Caller.newBuilder().setMirrorRound(state.getRound()).build());
    }

    private static CompletableFuture<MirrorTarget> step(
            AsyncFs fs, Waiter waiter, Handle top, MirrorStep.Builder step) {
        return fs.session()
                .change(
                        waiter,
                        fs.request()
                                .setMirror(MirrorChange.newBuilder()
                                        .setDirectory(top)
                                        .setStep(step)))
                .thenApply(answer -> answer.reply().getMirror().getTarget());
    }

    private static long roundOf(Stat link) {
        return Long.parseLong(link.attributes().getSymlinkTarget().toStringUtf8());
    }
}
