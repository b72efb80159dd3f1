package io.varve.compute.api;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class ResumedOutputTest {
    private final ByteArrayOutputStream printed = new ByteArrayOutputStream();
    private final ResumedOutput output = new ResumedOutput(printed);

    @Test
    void whatWasPrintedOfALostOutputIsNotPrintedAgain() throws IOException {
        attempt("abc");
        attempt("a");
        attempt("ab", "cd", "e");
        output.requireSameSoFar();

        assertThat(printed.toString(UTF_8)).isEqualTo("abcde");
    }

    @Test
    void anOutputThatDiffersOrIsShorterTheSecondTimeIsAFailure() throws IOException {
        attempt("abc");

        assertThatThrownBy(() -> attempt("axcd")).hasMessageContaining("gave other output");
        attempt("ab");
        assertThatThrownBy(output::requireSameSoFar).hasMessageContaining("gave other output");
        assertThat(printed.toString(UTF_8)).isEqualTo("abc");
    }

    private void attempt(String... pieces) throws IOException {
        output.startOver();
        for (String piece : pieces) {
            output.write(piece.getBytes(UTF_8));
        }
    }
}
