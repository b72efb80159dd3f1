package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Hosts that init and join have made, each with a folder of keys of its own. */
@Tag("long")
class EncryptedHostsTest {
    private static final String HOSTS = """
            trap 'kill -KILL $(jobs -p)' EXIT
            start() { varve $2-server --conf box$1/varve.conf >> box$1/$2.log 2>&1 & }
            host() { echo --name box$1 --address 127.0.0.$1 --port $PORT --conf box$1/varve.conf --data $PWD/box$1/data; }
            keys() { ls box$1/keys/encryption | cut -c 1 | xargs; }
            export VARVE_CONF=$PWD/box11/varve.conf
            """;

    @Test
    void aMetaServerGetsTheKeysWhenItJoinsAndAChunkServerStoresNone() {
        try (LocalCluster folder = LocalCluster.prepare()) {
            String output = folder.shell()
                    .with("PORT", 10_000 + ProcessHandle.current().pid() % 20_000)
                    .within(Duration.ofMinutes(4))
                    .ok(HOSTS + """
                    varve init --encrypt --replication 1 --roles meta $(host 11) > init.log
                    grep -c 'Copy that folder\\|on the same disk' init.log
                    join() { varve join $(grep -oP 'varve join \\K.*' init.log | sed -n $1p) $(host $2) --roles $3 > /dev/null; }
                    start 11 meta; until grep -q Leading box11/meta.log; do sleep 0.2; done
                    join 1 12 meta; start 12 meta
                    join 2 13 chunk; start 13 chunk
                    until grep -q Joined box12/meta.log; do sleep 0.2; done
                    echo Zanzibar | varve fs -put - /Timbuktu
                    keys 12
                    varve admin rotate-key > /dev/null
                    keys 11; keys 12; ls box13/keys | grep -c encryption || true
                    varve fs -cat /Timbuktu
                    grep -rlaE 'Zanzibar|Timbuktu' box*/data || true
                    """);

            assertThat(output.lines()).containsExactly("2", "1", "1 2", "1 2", "0", "Zanzibar");
        }
    }
}
