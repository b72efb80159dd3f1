package io.varve.meta.upkeep;

import io.varve.meta.apply.CommandLog;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.CopyChange;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Part;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Executor;
import java.util.function.LongSupplier;

/**
 * All that the leader's upkeep touches beyond itself, so that a simulation can stand in for it. Upkeep runs under the
 * state's lock and never blocks.
 *
 * @param nanos a clock that stands still while this process does
 * @param locked runs a task under the state's lock, unless leadership has ended
 */
public record LeaderContext(
        MetaState state,
        CommandLog log,
        Settings settings,
        LongSupplier nanos,
        LongSupplier wallMillis,
        Random random,
        Executor locked) {
    private static final Duration READ_TOKEN_LIFE = Duration.ofMinutes(10);

    public long now() {
        return nanos.getAsLong();
    }

    public boolean hasPassed(Duration length, long sinceNanos) {
        return now() - sinceNanos >= length.toNanos();
    }

    ChunkToken readToken(long chunk, long start, long end) {
        return state.trust.tokenSigner().token(chunk, start, end, wallMillis.getAsLong() + READ_TOKEN_LIFE.toMillis());
    }

    /** For the bytes [start, end) of a converted chunk, which lie in this part of it. */
    ChunkToken readToken(Part part, long start, long end) {
        return part.getPacked()
                ? state.trust
                        .tokenSigner()
                        .packedToken(part.getChunk(), start, end, wallMillis.getAsLong() + READ_TOKEN_LIFE.toMillis())
                : readToken(part.getChunk(), start - part.getStart(), end - part.getStart());
    }

    void changeCopies(long server, CopyChange.Kind kind, List<Long> chunks, Runnable then) {
        log.submit(
                Command.newBuilder()
                        .setCopies(CopyChange.newBuilder()
                                .setServer(server)
                                .setKind(kind)
                                .addAllChunks(chunks)),
                outcome -> then.run());
    }
}
