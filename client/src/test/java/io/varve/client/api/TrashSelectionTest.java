package io.varve.client.api;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.TrashItem;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class TrashSelectionTest {
    private final List<TrashedName> names = new ArrayList<>();

    @Test
    void theLastVersionIsTheLastToBeRemovedWhateverTheClocksSaid() {
        remove("d", Modes.REGULAR, 1, 500);
        remove("d", Modes.REGULAR, 2, 400);

        assertThat(latest()).containsExactly(2L);
    }

    @Test
    void aRemovalOutlastsAClockThatStepsBackButNotALongPauseAndLeavesOutOtherProcesses() {
        remove("d/long-ago", Modes.REGULAR, 1, 100);
        remove("d/a", Modes.REGULAR, 1, 500);
        remove("d/journal", Modes.REGULAR, 2, 100);
        remove("d/b", Modes.REGULAR, 1, 501);
        remove("d", Modes.DIRECTORY, 1, 300);

        assertThat(latest()).containsExactly(5L, 4L, 2L);
    }

    private void remove(String path, int type, long removal, long seconds) {
        names.add(new TrashedName(
                TrashItem.newBuilder()
                        .setId(names.size() + 1L)
                        .setInode(names.size() + 10L)
                        .setPath(ByteString.copyFromUtf8(path))
                        .setMode(type)
                        .setRemoval(removal)
                        .setRemovedNanos(TimeUnit.SECONDS.toNanos(seconds))
                        .build(),
                null));
    }

    private List<Long> latest() {
        return new TrashSelection(ClusterPath.of("/d"), names)
                .latest(false).stream().map(name -> name.item().getId()).toList();
    }
}
