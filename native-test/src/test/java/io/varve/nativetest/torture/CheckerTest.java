package io.varve.nativetest.torture;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import io.varve.nativetest.torture.Nemesis.Round;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A history is written as "VERB name value start end result", with times in seconds and semicolons between. */
class CheckerTest {
    private static final int SECOND_OFFSET = Records.length(1);

    @ParameterizedTest
    @ValueSource(
            strings = {
                "CREATE a 1 0 1 ok; RENAME a b 2 3 ok; GET b - 4 5 1; LIST - - 6 7 {b=1}; REMOVE a - 8 9 ENOENT",
                "CREATE a 1 0 5 EEXIST; CREATE a 2 1 4 ok; GET a - 6 7 2",
                "PUT a 1 0 9 ok; GET a - 1 2 -; GET a - 3 4 1",
                "PUT a 1 0 1 ?DIED; GET a - 2 3 -; GET a - 4 5 1",
                "PUT a 1 0 1 ?DIED; GET a - 100 101 -",
                "PUT a 1 0 1 !ENOSPC; GET a - 2 3 -"
            })
    void whatSomeOrderExplainsIsAccepted(String history) {
        assertThat(Linearizability.violation(parse(history))).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                // A lost write, a stale read, and reads that go back in time.
                "CREATE a 1 0 1 ok; GET a - 2 3 -",
                "PUT a 1 0 1 ok; PUT a 2 2 3 ok; GET a - 4 5 1",
                "PUT a 1 0 9 ok; GET a - 1 2 1; GET a - 3 4 -",
                // Reads of a value that was never written, not yet written, or refused.
                "GET a - 0 1 garbage",
                "GET a - 0 1 1; PUT a 1 2 3 ok",
                "PUT a 1 0 1 !ENOSPC; GET a - 2 3 1",
                // A retried operation that took effect twice.
                "CREATE a 1 0 1 EEXIST; GET a - 2 3 1",
                "CREATE a 1 0 1 ok; REMOVE a - 2 3 ENOENT",
                "PUT a 1 0 1 ?DIED; GET a - 2 3 1; PUT a 2 4 5 ok; GET a - 6 7 1",
                // Two creations that both succeed, and a rename that is seen half done.
                "CREATE a 1 0 3 ok; CREATE a 2 1 2 ok",
                "CREATE a 1 0 1 ok; RENAME a b 2 5 ok; LIST - - 3 4 {a=1,b=1}"
            })
    void whatNoOrderExplainsIsCaught(String history) {
        assertThat(Linearizability.violation(parse(history))).isPresent();
    }

    @Test
    void aLogMayHoldOrLackAnAppendThatWasNeverAnswered() {
        String history = "APPEND - 1 0 1 0; APPEND - 2 2 3 ?DIED; READ 0 - 4 5 1";

        assertThat(audit(history, log(1))).isEmpty();
        assertThat(audit(history, log(1, 2))).isEmpty();
    }

    @Test
    void aLostMisplacedRepeatedUnwrittenOrDamagedRecordIsCaught() {
        String history = "APPEND - 1 0 1 0; APPEND - 2 2 3 " + SECOND_OFFSET;
        ByteBuffer flipped = log(1, 2);
        flipped.put(10, (byte) ~flipped.get(10));

        assertThat(audit(history, log(1, 2))).isEmpty();
        assertThat(audit(history, log(1))).singleElement().asString().contains("not in its place");
        assertThat(audit(history, log(2, 1))).hasSize(2);
        assertThat(audit(history, log(1, 2, 2))).singleElement().asString().contains("record 2 more often");
        assertThat(audit(history, log(1, 2, 3))).singleElement().asString().contains("record 3 more often");
        assertThat(audit(history, flipped)).first().asString().contains("nobody wrote");
        assertThat(audit(history, log(1, 2).limit(SECOND_OFFSET + 9)))
                .first()
                .asString()
                .contains("nobody wrote");
        assertThat(audit(history + "; READ 0 - 4 5 garbage", log(1, 2)))
                .singleElement()
                .asString()
                .contains("A read saw");
    }

    @Test
    void onlyAFaultThatExplainsAnErrorExcusesIt() {
        List<Operation> history = parse("PUT a 1 1 2 !ENOSPC");
        long end = Duration.ofSeconds(3).toNanos();

        assertThat(Verdict.violations(history, Map.of(), List.of(new Round(Fault.FILL_META_DISK, "", 0, end))))
                .isEmpty();
        assertThat(Verdict.violations(history, Map.of(), List.of(new Round(Fault.KILL_LEADER, "", 0, end))))
                .hasSize(1);
    }

    @Test
    void aMountThatShowsWrongBytesOrAnEarlyEndIsCaught() {
        List<Operation> history = parse("APPEND - 1 0 1 0; APPEND - 2 2 3 " + SECOND_OFFSET);
        BiFunction<Integer, ByteBuffer, List<String>> judge = (second, bytes) -> Sighting.violations(
                List.of(Sighting.of("reader", "key", Duration.ofSeconds(second).toNanos(), 0, bytes, true)),
                history,
                Map.of("key", log(1, 2)));

        assertThat(judge.apply(4, log(1, 2))).isEmpty();
        assertThat(judge.apply(2, log(1))).isEmpty();
        assertThat(judge.apply(4, log(1))).singleElement().asString().contains("missed an append");
        assertThat(judge.apply(2, ByteBuffer.allocate(SECOND_OFFSET)))
                .singleElement()
                .asString()
                .contains("does not hold");
    }

    private static List<String> audit(String history, ByteBuffer content) {
        return LogAudit.violations("key", parse(history), content);
    }

    private static ByteBuffer log(long... numbers) {
        ByteBuffer content = ByteBuffer.allocate(numbers.length * Records.LONGEST_BYTES);
        LongStream.of(numbers).forEach(number -> content.put(Records.of(number, Records.length(number))));
        return content.flip();
    }

    private static List<Operation> parse(String history) {
        return Splitter.on("; ")
                .splitToStream(history)
                .map(text -> Operation.parse(
                        "client/job key " + text.replaceFirst(" (\\d+) (\\d+) (\\S+)$", " $1000000000 $2000000000 $3")))
                .toList();
    }
}
