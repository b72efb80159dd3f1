package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Hosts that {@code init} and {@code join} set up, each on a loopback address in a network of the test's own. */
class HostsTest {
    /** Each host is a folder. Everything between them goes over TLS. */
    static final String HOSTS = """
            ip link set lo up
            conf() { echo "$SCRATCH/box$1/varve.conf"; }
            at() { varve "${@:2}" --conf "$(conf $1)"; }
            set_up() {
              at $1 "${@:2}" --name box$1 --address 127.0.0.$1 >box$1.out
              sed -i '1i local-sockets = false' "$(conf $1)"
            }
            token() { grep -o 'host-[a-z2-7]*' box1.out | sed -n $1p; }
            start() { varve $2 --conf "$(conf $1)" >>box$1.$2.log 2>&1 & echo $! >box$1.$2.pid; }
            stop() { kill -KILL $(<box$1.$2.pid); wait $(<box$1.$2.pid) || true; }
            await() { for _ in {1..200}; do eval "$1" >await.out 2>&1 && return; sleep 0.3; done; tail *.out *.log; false; }
            members() { at $1 status --json | grep -o '127.0.0.[0-9]*:7000' | sort -u | wc -l; }
            """;

    @Test
    void aSecondHostJoinsByTheTokenThatInitPrints() {
        assertThat(run("""
                set_up 1 init --roles meta --replication 1
                start 1 meta-server
                await 'at 1 status'
                set_up 2 join 127.0.0.1 "$(token 1 | tr a-z A-Z)" --roles chunk
                start 2 chunk-server
                echo stored | VARVE_CONF=$(conf 2) varve fs -put - /file
                VARVE_CONF=$(conf 1) varve fs -cat /file
                at 1 init 2>&1 | grep -o 'set up already' || true
                at 3 join 127.0.0.1 "$(token 2)" --name box2 --address 127.0.0.3 --roles none 2>&1 |
                  grep -o 'already has the host box2' || true
                """)).isEqualTo("stored\nset up already\nalready has the host box2\n");
    }

    @Tag("long")
    @Test
    void joiningRenewalAndRevocationOutliveTheFirstHostAndEveryCertificate() {
        assertThat(run("""
                set_up 1 init --roles meta --replication 1 --certificate-life 45s
                start 1 meta-server
                await 'at 1 status'
                for box in 2 3; do
                  set_up $box join 127.0.0.1 "$(token $((box - 1)))" --roles meta
                  start $box meta-server
                  await "test \\$(members 1) = $box"
                done
                stop 1 meta-server
                rm -r box1

                set_up 4 $(at 2 admin invite --roles meta,chunk | cut -d ' ' -f 3-)
                start 4 meta-server
                start 4 chunk-server
                await 'test $(members 2) = 4'
                at 2 admin revoke box1 | cut -d ' ' -f 1,2
                members 2

                # Longer than any of the first certificates lasts.
                sleep 50
                echo renewed | VARVE_CONF=$(conf 2) varve fs -put - /file
                VARVE_CONF=$(conf 3) varve fs -cat /file

                set_up 5 $(at 2 admin invite | cut -d ' ' -f 3-) --roles none
                stop 2 meta-server; stop 3 meta-server; stop 4 meta-server
                sleep 50
                start 2 meta-server; start 3 meta-server; start 4 meta-server
                await 'at 2 admin wait-healthy --limit 1s'
                at 5 status 2>&1 | grep -o 'expired' || true
                at 5 $(at 2 admin invite | cut -d ' ' -f 3-) >/dev/null
                VARVE_CONF=$(conf 5) varve fs -cat /file

                at 2 admin revoke box4 | cut -d ' ' -f 1,2
                members 2
                await 'grep "certificate is not valid" box4.chunk-server.log'
                """)).isEqualTo("Revoked box1\n3\nrenewed\nexpired\nrenewed\nRevoked box4\n2\n");
    }

    @Tag("long")
    @Test
    void aBackupAndTheChunkDisksAreEnoughToBringAClusterBack() {
        assertThat(run("""
                set_up 1 init --roles meta --replication 1
                start 1 meta-server
                await 'at 1 status'
                set_up 2 join 127.0.0.1 "$(token 1)" --roles chunk --disk disk
                start 2 chunk-server
                echo kept | VARVE_CONF=$(conf 2) varve fs -put - /file
                at 1 admin backup backup
                at 3 $(at 1 admin invite --user ada:1001:1001 | cut -d ' ' -f 2-) --name late >/dev/null
                sed -i '1i local-sockets = false' "$(conf 3)"
                stop 1 meta-server; stop 2 chunk-server
                rm -r box1/keys box1/meta box2

                at 1 admin restore backup >/dev/null
                start 1 meta-server
                await 'at 3 status'
                at 1 admin revoke box2 >/dev/null
                set_up 2 $(at 1 admin invite | cut -d ' ' -f 3-) --roles chunk --disk disk
                start 2 chunk-server
                VARVE_CONF=$(conf 2) varve fs -cat /file
                at 1 admin identities | awk '{ print $2, $3 }'
                at 4 init --address 127.0.0.4 --disk disk 2>&1 | grep -o 'another Varve cluster' || true
                """).lines())
                .containsExactly(
                        "kept",
                        "box1 revoked",
                        "box2 revoked",
                        "box1 valid",
                        "user:1001:1001 valid",
                        "box2 valid",
                        "another Varve cluster");
    }

    @Tag("long")
    @Test
    void aMetaServerGetsTheEncryptionKeysWhenItJoinsAndAChunkServerStoresNone() {
        assertThat(run("""
                keys() { ls box$1/keys/encryption | cut -c 1 | xargs; }
                set_up 1 init --encrypt --roles meta --replication 1
                grep -c 'Copy that folder\\|on the same disk' box1.out
                start 1 meta-server
                await 'at 1 status'
                set_up 2 join 127.0.0.1 "$(token 1)" --roles meta
                start 2 meta-server
                set_up 3 join 127.0.0.1 "$(token 2)" --roles chunk
                start 3 chunk-server
                await 'test $(members 1) = 2'
                echo Zanzibar | VARVE_CONF=$(conf 1) varve fs -put - /Timbuktu
                keys 2
                at 1 admin rotate-key >/dev/null
                keys 1; keys 2; ls box3/keys | grep -c encryption || true
                VARVE_CONF=$(conf 1) varve fs -cat /Timbuktu
                grep -rlaE 'Zanzibar|Timbuktu' box1 box2 box3 || true
                """).lines()).containsExactly("2", "1", "1 2", "1 2", "0", "Zanzibar");
    }

    private static String run(String script) {
        try (LocalCluster folder = LocalCluster.prepare()) {
            Shell shell = folder.shell().within(Duration.ofMinutes(8)).with("SCRIPT", HOSTS + script);
            return shell.ok("unshare --net bash -e -o pipefail -c \"$SCRIPT\"");
        }
    }
}
