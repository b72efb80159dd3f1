package io.varve.protocol.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Lists;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import io.varve.protocol.identity.Peer;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Range;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Two connections on channels that the test joins by hand, with a clock that only the test moves. */
class ConnectionTest {
    private static final Duration LONG = Duration.ofMinutes(1);
    private static final int MAX_CALLS = 4;

    private final EmbeddedChannel near = frozenChannel();
    private final EmbeddedChannel far = frozenChannel();
    private final List<Call> received = new ArrayList<>();
    private final Connection client = new NettyConnection(near, "the server", Peer.NODE, Service.NONE, MAX_CALLS);
    private final Connection server = new NettyConnection(far, "the client", Peer.NODE, received::add, MAX_CALLS);

    @Test
    void callsArriveInOrderAndAnswersFindTheirCallsInAnyOrder() throws IOException {
        List<Long> completed = new ArrayList<>();
        for (long number = 0; number < MAX_CALLS; number++) {
            long asked = number;
            call(number, LONG).thenAccept(answer -> completed.add(asked * 10 + answer.getOffset()));
        }
        exchange();
        List<Long> arrived = new ArrayList<>();
        for (Call call : Lists.reverse(received)) {
            arrived.add(0, call.header(Range.parser()).getOffset());
            call.reply(call.header(Range.parser()));
        }
        exchange();

        assertThat(arrived).containsExactly(0L, 1L, 2L, 3L);
        assertThat(completed).containsExactly(33L, 22L, 11L, 0L);
    }

    @Test
    void aPayloadSurvivesBeingCutIntoSingleBytes() {
        byte[] payload = new byte[1000];
        new Random(1).nextBytes(payload);
        client.exchange(Empty.getDefaultInstance(), Unpooled.wrappedBuffer(payload), Empty.parser(), LONG);
        near.runPendingTasks();
        for (ByteBuf sent = near.readOutbound(); sent != null; sent = near.readOutbound()) {
            while (sent.isReadable()) {
                far.writeInbound(sent.readRetainedSlice(1));
            }
            sent.release();
        }

        assertThat(received).singleElement().extracting(Call::payload).isEqualTo(Unpooled.wrappedBuffer(payload));
    }

    @Test
    void readingPausesWhileTooManyCallsAreUnanswered() {
        LongStream.range(0, MAX_CALLS + 1).forEach(number -> call(number, LONG));
        exchange();

        assertThat(received).hasSize(MAX_CALLS);
        assertThat(far.config().isAutoRead()).isFalse();

        received.get(0).reply();
        exchange();

        assertThat(received).hasSize(MAX_CALLS + 1);
        assertThat(far.config().isAutoRead()).isTrue();
    }

    @Test
    void aSilentPeerIsGivenUpWithinSeconds() {
        CompletableFuture<Range> answer = call(1, LONG);
        near.runPendingTasks();
        for (int tick = 0; tick < 8; tick++) {
            tick(near);
        }

        assertThat(client.isOpen()).isFalse();
        assertThatThrownBy(() -> answer.getNow(null)).hasRootCauseMessage("the server has gone silent.");
    }

    @Test
    void aPeerThatIsWorkingIsWaitedForUntilTheCallsOwnLimit() {
        CompletableFuture<Range> patient = call(1, LONG);
        CompletableFuture<Range> hasty = call(2, Duration.ofSeconds(10));
        for (int tick = 0; tick < 60; tick++) {
            exchange();
            tick(far);
            tick(near);
        }

        assertThat(patient).isNotDone();
        assertThatThrownBy(() -> hasty.getNow(null)).hasRootCauseMessage("the server did not answer within 10 s.");

        received.forEach(Call::reply);
        exchange();

        assertThat(patient).isCompletedWithValue(Range.getDefaultInstance());
    }

    @Test
    void callsAndAnswersThatCrawlOverASlowLinkOutlastTheirLimits() {
        List<CompletableFuture<?>> answers = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            answers.add(client.exchange(
                    Empty.getDefaultInstance(),
                    Unpooled.wrappedBuffer(new byte[3000]),
                    Empty.parser(),
                    Duration.ofSeconds(5)));
            near.runPendingTasks();
        }
        crawl(near, far);

        LongStream.range(0, 3).forEach(number -> answers.add(call(number, Duration.ofSeconds(5))));
        exchange();
        for (Call call : received) {
            call.reply(Empty.getDefaultInstance(), List.of(Unpooled.wrappedBuffer(new byte[3000])));
            far.runPendingTasks();
        }
        crawl(far, near);

        assertThat(answers).hasSize(6).allSatisfy(answer -> assertThat(answer).isCompleted());
    }

    @Test
    void laterCallsDoNotKeepAStuckOneWaiting() {
        CompletableFuture<Range> stuck = call(0, Duration.ofSeconds(5));
        for (int tick = 1; tick < 20; tick++) {
            call(tick, LONG);
            exchange();
            received.get(tick).reply();
            exchange();
            tick(near);
        }

        assertThatThrownBy(() -> stuck.getNow(null)).hasRootCauseMessage("the server did not answer within 5 s.");
    }

    @Test
    void closingFailsTheCallsThatWaitAndLateAnswersDoNoHarm() {
        CompletableFuture<Range> answer = call(1, LONG);
        exchange();
        client.close();
        server.close();
        exchange();

        assertThatThrownBy(() -> answer.getNow(null)).hasRootCauseMessage("The connection to the server has closed.");
        assertThatCode(received.get(0)::reply).doesNotThrowAnyException();
    }

    private CompletableFuture<Range> call(long number, Duration limit) {
        return client.call(Range.newBuilder().setOffset(number).build(), Range.parser(), limit);
    }

    /** Delivers 200 bytes a second, for long enough to carry three frames of 3,000, and answers what arrives. */
    private void crawl(EmbeddedChannel from, EmbeddedChannel to) {
        ByteBuf queued = Unpooled.buffer();
        for (int tick = 0; tick < 95; tick++) {
            from.runPendingTasks();
            for (ByteBuf sent = from.readOutbound(); sent != null; sent = from.readOutbound()) {
                queued.writeBytes(sent);
            }
            if (queued.isReadable()) {
                to.writeInbound(queued.readBytes(Math.min(100, queued.readableBytes())));
            }
            received.forEach(Call::reply);
            tick(to);
            deliver(to, from);
            tick(from);
        }
    }

    private void exchange() {
        deliver(near, far);
        deliver(far, near);
    }

    private static void deliver(EmbeddedChannel from, EmbeddedChannel to) {
        from.runPendingTasks();
        for (Object sent = from.readOutbound(); sent != null && to.isOpen(); sent = from.readOutbound()) {
            to.writeInbound(sent);
        }
    }

    private static void tick(EmbeddedChannel channel) {
        channel.advanceTimeBy(500, TimeUnit.MILLISECONDS);
        channel.runPendingTasks();
    }

    private static EmbeddedChannel frozenChannel() {
        EmbeddedChannel channel = new EmbeddedChannel();
        channel.freezeTime();
        return channel;
    }
}
