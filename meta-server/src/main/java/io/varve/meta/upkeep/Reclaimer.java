package io.varve.meta.upkeep;

import com.google.common.collect.Comparators;
import com.google.common.collect.Lists;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.ChunkIds;
import io.varve.meta.stored.Command;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.TrimCopy;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds dead space by marking what is live, with no reference counts, and has the chunk servers free it. */
final class Reclaimer {
    private static final Logger LOG = LoggerFactory.getLogger(Reclaimer.class);
    private static final Duration SHORTEST_PAUSE = Duration.ofSeconds(3);
    /** Surveys take at most a twentieth of one core. */
    private static final int PAUSE_PER_SURVEY = 20;
    /** While somebody waits for a policy, they take up to a fifth. */
    private static final int PAUSE_PER_AWAITED_SURVEY = 4;

    private static final Duration SHORTEST_AWAITED_PAUSE = Duration.ofMillis(500);

    private static final int CHUNKS_PER_COMMAND = 4096;

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Surveyor surveyor;
    private final Defragmenter defragmenter;
    private final PolicyEnforcer policies;
    private final Map<Long, Long> trimmedTo = new ConcurrentHashMap<>();
    private final Set<Long> failedTrims = new HashSet<>();
    private final Retry trimRetry;
    private long hintsSeen = -1;
    private long surveyedNanos;
    private Duration lastSurvey = Duration.ZERO;
    private boolean surveying;

    Reclaimer(
            LeaderContext context,
            ServerRegistry registry,
            Surveyor surveyor,
            Defragmenter defragmenter,
            PolicyEnforcer policies) {
        this.policies = policies;
        this.context = context;
        this.registry = registry;
        this.surveyor = surveyor;
        this.defragmenter = defragmenter;
        trimRetry = new Retry(context, SHORTEST_PAUSE);
        surveyedNanos = context.now();
    }

    /** A copy that is new, or was away, may have missed a trim. */
    void reconsider(long chunk) {
        trimmedTo.remove(chunk);
        hintsSeen = -1;
    }

    void serverArrived(ServerDescriptor server) {
        trimmedTo.keySet().removeIf(context.state().chunks.chunksOn(server.id)::contains);
        hintsSeen = -1;
    }

    void round() {
        if (trimRetry.isDue()) {
            failedTrims.forEach(this::reconsider);
            failedTrims.clear();
        }
        long started = context.now();
        Duration pause = policies.isAwaited()
                ? Comparators.max(SHORTEST_AWAITED_PAUSE, lastSurvey.multipliedBy(PAUSE_PER_AWAITED_SURVEY))
                : Comparators.max(SHORTEST_PAUSE, lastSurvey.multipliedBy(PAUSE_PER_SURVEY));
        if (surveying
                || registry.isHeld()
                || (hintsSeen == context.state().reclaimHints() && !policies.wantsSurvey())
                || !context.hasPassed(pause, surveyedNanos)) {
            return;
        }
        surveying = true;
        hintsSeen = context.state().reclaimHints();
        Survey.Conditions conditions = policies.surveyBegins(trimmedTo);
        surveyor.withFrozenState(state -> Survey.of(state, conditions))
                .whenCompleteAsync(
                        (survey, failure) -> {
                            surveying = false;
                            surveyedNanos = context.now();
                            lastSurvey = Duration.ofNanos(surveyedNanos - started);
                            if (failure != null) {
                                LOG.error("Could not look for dead space", failure);
                            } else if (!registry.isHeld()) {
                                sweep(survey);
                            }
                        },
                        context.locked());
    }

    private void sweep(Survey survey) {
        Lists.partition(survey.dead(), CHUNKS_PER_COMMAND)
                .forEach(ids -> context.log()
                        .submit(Command.newBuilder()
                                .setDelete(ChunkIds.newBuilder().addAllChunks(ids))));
        survey.prune()
                .forEach(prune -> context.log().submit(Command.newBuilder().setPrune(prune)));
        survey.recounts()
                .forEach(recount -> context.log().submit(Command.newBuilder().setRecount(recount)));
        survey.thinned().forEach(this::trim);
        defragmenter.offer(survey.scattered(), survey.policies().repack());
        surveying = true;
        policies.enforce(survey.policies(), () -> surveying = false);
        if (survey.partial()) {
            hintsSeen = -1;
        }
    }

    private void trim(Survey.Thinned thinned) {
        long id = thinned.chunk();
        Chunk chunk = context.state().chunks.find(id);
        if (chunk == null) {
            return;
        }
        trimmedTo.put(id, thinned.liveBytes());
        Order.Builder order = Order.newBuilder()
                .setTrim(TrimCopy.newBuilder()
                        .setChunk(id)
                        .setLength(chunk.getLength())
                        .addAllLive(thinned.live()));
        Copies copies = Copies.of(id, chunk, registry);
        // Damaged copies are trimmed too, since their bad blocks may be dead; but only complete ones are retried.
        for (ServerDescriptor holder : copies.sources()) {
            holder.postTrim(order, (done, failure) -> {
                if (failure == null && done.hasDamage()) {
                    registry.damage.forget(id, holder);
                } else if (failure != null && copies.complete().contains(holder)) {
                    failedTrims.add(id);
                    trimRetry.failed();
                }
            });
        }
    }
}
