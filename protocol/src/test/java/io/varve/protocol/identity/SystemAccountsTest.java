package io.varve.protocol.identity;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SystemAccountsTest {
    @ParameterizedTest
    @ValueSource(ints = {0, 999, -1})
    void aSystemUserIsRefused(int uid) {
        assertThatThrownBy(() -> SystemAccounts.exclude(caller(uid, 1000, List.of())))
                .hasMessageContaining("no tasks for root");
    }

    @Test
    void anOrdinaryUserLosesTheSystemsGroups() throws FsException {
        assertThat(SystemAccounts.exclude(caller(1000, 0, List.of(6, 100, 2000, -1))))
                .isEqualTo(caller(1000, 65534, List.of(100, 2000)));
    }

    private static Caller caller(int uid, int gid, List<Integer> groups) {
        return Caller.newBuilder().setUid(uid).setGid(gid).addAllGroups(groups).build();
    }
}
