package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** nfs-ganesha exports a mount, and libnfs is its client. $MNT is another mount of the cluster. */
@Tag("ecosystem")
@Timeout(value = 10, unit = TimeUnit.MINUTES)
class GaneshaTest {
    private static PrivateMachine server;

    @BeforeAll
    @Timeout(value = 10, unit = TimeUnit.MINUTES)
    static void start() {
        server = new PrivateMachine("ganesha");
        server.run("start_cluster; start_ganesha");
    }

    @AfterAll
    static void stop() {
        server.close();
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 4})
    void filesGoBothWaysWithTheirOwnersAndPermissions(int version) {
        assertThat(server.run("VERSION=" + version + "\n" + """
                here=$MNT/shared/v$VERSION; mkdir -m 777 "$here"
                head -c 10M /dev/urandom >data
                # Over NFS 4, libnfs 4.0 cannot write more than a page, to any file system.
                head -c $((VERSION == 4 ? 3000 : 10 << 20)) data >sent
                nfs-cp sent "$(url /v$VERSION/in '&uid=2001&gid=2001')" >/dev/null
                cmp sent "$here/in"; stat -c %u:%g "$here/in"

                cp data "$here/out"
                nfs-cat "$(url /v$VERSION/out '&uid=2001&gid=2001')" | cmp - data
                echo changed >"$here/out"; nfs-cat "$(url /v$VERSION/out)"
                chmod 600 "$here/out"
                nfs-cat "$(url /v$VERSION/out '&uid=2001&gid=2001')" >said 2>&1 || grep -o -m 1 ACCES said

                mkdir "$here/many"; (cd "$here/many"; touch {1000..2499})
                nfs-ls "$(url /v$VERSION/many)" | awk '{ print $NF }' | sort | cmp - <(seq 1000 2499)
                """)).containsExactly("2001:2001", "changed", "ACCES");
    }

    @Test
    void aClientsHandleOutlastsTheServersMemoryAndARenameElsewhere() {
        assertThat(server.run("""
                mkdir -p "$MNT"/shared/{from,to}/deep; echo held >"$MNT/shared/from/deep/file"
                export -f start_ganesha forget_everything
                timeout 200 python3 "$FILES/nfs_client.py" "$SCRATCH/export" /from/deep/file \\
                  'mv "$MNT"/shared/from/deep/file "$MNT"/shared/to/deep; forget_everything'
                cat "$MNT/shared/to/deep/file"
                """)).containsExactly("held", "held", "more");
    }
}
