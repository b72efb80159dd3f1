package io.varve.meta.namespace;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.meta.apply.Machine;
import io.varve.meta.stored.Command;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.Summary;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class LongTotalsTest {
    @Test
    void theFirstFeatureLevelStoresNoCarryAndItsTotalsComeRightWhenTheFilesShrink() throws FsException {
        try (Machine machine = new Machine(FeatureLevel.FIRST)) {
            List<Long> files = new ArrayList<>();
            for (int number = 0; number < 17; number++) {
                files.add(machine.make(Limits.ROOT_INODE, "f" + number, Modes.REGULAR | 0644));
                resize(machine, files.get(number), Limits.FILE_BYTES);
            }
            assertThat(total(machine).getLengthHigh()).isZero();

            machine.apply(Command.newBuilder().setRaiseLevel(FeatureLevel.SECOND));
            for (long file : files) {
                resize(machine, file, 1);
            }

            assertThat(total(machine).getLengthHigh()).isZero();
            assertThat(total(machine).getLength()).isEqualTo(17);
        }
    }

    private static void resize(Machine machine, long file, long size) throws FsException {
        machine.change(MetaRequest.newBuilder()
                .setSetAttributes(SetAttributes.newBuilder()
                        .setInode(Machine.handle(file))
                        .setSize(size)));
    }

    private static Summary total(Machine machine) {
        return machine.state.inodes.existing(Limits.ROOT_INODE).getBelow();
    }
}
