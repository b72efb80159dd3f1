package io.varve.compute.stream;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class ReporterTest {
    private final ByteArrayOutputStream stderr = new ByteArrayOutputStream();
    private final List<String> reports = new ArrayList<>();
    private final Reporter reporter =
            new Reporter(stderr, (name, amount) -> reports.add(name + "=" + amount), reports::add);

    @Test
    void reportsAreTakenOutHoweverTheyArriveAndAllElseStays() throws IOException {
        String kept = "report\nsee reporter:status:no\nreporter:counter:a,b,many\n";

        for (byte next : ("reporter:counter:a,b,-2\r\n" + kept + "reporter:status: é").getBytes(UTF_8)) {
            reporter.write(next);
        }
        reporter.flush();

        assertThat(reports).containsExactly("a:b=-2", "é");
        assertThat(stderr.toString(UTF_8)).isEqualTo(kept);
    }

    @Test
    void countersHaveALimit() {
        assertThatThrownBy(() -> {
                    for (int i = 0; i < 1000; i++) {
                        reporter.write(("reporter:counter:ids," + i + ",1\n").getBytes(UTF_8));
                    }
                })
                .hasMessage("A task may report at most 120 counters.");
    }
}
