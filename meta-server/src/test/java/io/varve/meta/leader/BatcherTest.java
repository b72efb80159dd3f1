package io.varve.meta.leader;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.meta.apply.Machine;
import io.varve.meta.stored.Batch;
import io.varve.meta.stored.Command;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Member;
import io.varve.protocol.wire.MetaServerStatus;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class BatcherTest {
    private final List<Batch> sent = new ArrayList<>();
    private final Batcher batcher =
            new Batcher(Environment.SYSTEM, new GroupOfThree(), 5, () -> FeatureLevel.HIGHEST, failure -> {});

    private final class GroupOfThree implements Group {
        @Override
        public CompletableFuture<?> append(Batch batch) {
            sent.add(batch);
            return new CompletableFuture<>();
        }

        @Override
        public boolean isLeading() {
            return true;
        }

        @Override
        public boolean isAlone() {
            return false;
        }

        @Override
        public List<MetaServerStatus> members() {
            throw new UnsupportedOperationException();
        }

        @Override
        public CompletableFuture<?> add(Member member) {
            throw new UnsupportedOperationException();
        }

        @Override
        public CompletableFuture<?> remove(String address) {
            throw new UnsupportedOperationException();
        }
    }

    @Test
    void withCommitsSlowerThanTheTenureACallIsConfirmedByTheFirstEntrySentAfterIt() throws InterruptedException {
        try (Machine machine = new Machine()) {
            long early = batcher.ticket();
            assertThat(batcher.confirm(early)).isFalse();
            long late = batcher.ticket();
            assertThat(batcher.confirm(late)).isFalse();

            Thread.sleep(Batcher.TENURE.toMillis() + 1);
            batcher.apply(machine.state, sent.get(0), () -> {});
            assertThat(batcher.confirm(early)).isTrue();
            assertThat(batcher.confirm(late)).isFalse();

            batcher.apply(machine.state, sent.get(1), () -> {});
            assertThat(batcher.confirm(late)).isTrue();
            assertThat(sent).hasSize(2);
        }
    }

    @Test
    void commandsThatArriveDuringASyncShareTheNextEntry() {
        try (Machine machine = new Machine()) {
            LongStream.range(1, 5)
                    .forEach(session -> batcher.submit(Command.newBuilder().setEndSession(session)));
            batcher.apply(machine.state, sent.get(0), () -> {});
            assertThat(sent).extracting(Batch::getCommandsCount).containsExactly(1, 3);
        }
    }
}
