package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Roles, confinement and rotation among hosts that {@code init} and {@code join} set up, with mounts, all over TLS. */
class RolesTest {
    private static final String HELPERS = """

            add() { set_up $1 $(at 1 admin invite "${@:2}" | sed 's/.*varve //'); }
            mount_at() { mkdir -p mnt$1; at $1 mount mnt$1 "${@:2}" >/dev/null; }
            fs() { VARVE_CONF=$(conf $1) varve fs "${@:2}"; }
            says() { ! "${@:2}" >said 2>&1 && grep -q "$1" said || { echo "${@:2} did not fail with '$1':"; cat said; false; } >&2; }
            as() { setpriv --reuid $1 --regid $1 --clear-groups "${@:2}"; }
            """;

    @Test
    @Tag("long")
    void aHostDoesOnlyWhatItsRolesAllowUntilItIsGivenMore() {
        assertThat(run("""
                set_up 1 init --roles meta,chunk --replication 1
                start 1 meta-server; start 1 chunk-server
                await 'at 1 status'
                add 2 --roles none
                says 'allows the roles chunk' at 3 $(at 1 admin invite --roles chunk | cut -d ' ' -f 3-5) --roles meta --address 127.0.0.3
                for order in 'backup stolen' invite 'revoke box1' rotate-keys 'roles box2 meta' 'remove-meta 127.0.0.1:7000'; do
                  says 'role meta' at 2 admin $order
                done
                printf '[chunk-2]\nlisten = 127.0.0.2:7010\ndata = chunk\n' >>$(conf 2)
                start 2 chunk-server
                await 'grep "role chunk" box2.chunk-server.log'
                at 1 admin roles box2 chunk
                await 'at 1 status | grep 127.0.0.2:7010'
                echo stored | fs 2 -put - /file; fs 1 -cat /file
                says 'needs the role meta' at 1 admin roles box1 chunk
                at 2 admin identities | grep -o 'roles .*'
                """)).isEqualTo("stored\nroles meta,chunk\nroles chunk\n");
    }

    @Test
    @Tag("long")
    void aConfinedHostsMountShowsItsSubtreeAloneAndItsRootIsNobody() {
        assertThat(run("""
                set_up 1 init --roles meta,chunk --replication 1
                start 1 meta-server; start 1 chunk-server
                mount_at 1
                mkdir -p mnt1/{projects/{team,other},hidden}; chmod 1777 mnt1/projects/team
                echo secret >mnt1/projects/other/file; ln -s ../other/file mnt1/projects/team/link
                install -m 600 /etc/passwd mnt1/projects/team/roots
                says 'can only mount' at 1 admin invite --subtree /projects --roles chunk
                says 'No such file' at 1 admin invite --subtree /absent
                add 2 --subtree /projects/team --squash-root
                mount_at 2 -o allow_other
                ls mnt2; ls mnt2/projects
                cd mnt2/projects/team
                echo a >by-root; as 1001 sh -c 'mkdir -m 700 ada; echo b >ada/file; cat ada/file'
                stat -c %u by-root ada
                cd "$SCRATCH"
                for path in projects/team/roots projects/team/link projects/other/file projects/team/ada/file; do
                  says 'Permission denied' cat mnt2/$path
                done
                says 'Permission denied' mkdir mnt2/projects/new
                says 'not permitted' chown 0 mnt2/projects/team/by-root
                says 'outside the subtree' fs 2 -ls /hidden
                says 'invited with limits' at 2 admin identities
                fs 2 -cat /projects/team/by-root
                at 1 admin identities | grep -o 'subtree .*'
                """).lines())
                .containsExactly("projects", "team", "b", "65534", "1001", "a", "subtree /projects/team squash-root");
    }

    @Test
    @Tag("long")
    void aConfinedHostOpensByHandleOnlyWhatItStillReachesByPath() {
        assertThat(run("""
                handle() { python3 "$HANDLES" "$@"; }
                set_up 1 init --roles meta,chunk --replication 1
                start 1 meta-server; start 1 chunk-server
                mount_at 1
                mkdir -p mnt1/{outside,projects/team/{open,closed,leaves}}; cd mnt1/projects/team
                for name in open closed leaves; do echo $name >$name/file; done
                cd "$SCRATCH"; echo secret >mnt1/outside/file
                add 2 --subtree /projects/team --squash-root; add 3 --subtree /projects/team
                for box in 2 3; do
                  mount_at $box
                  for path in open/file open closed/file leaves/file leaves; do
                    handle of mnt$box/projects/team/$path
                  done >handles$box
                  handle of mnt1/outside/file >>handles$box
                  umount mnt$box
                done
                chmod 700 mnt1/projects/team/closed; mv mnt1/projects/team/leaves mnt1/outside
                for box in 2 3; do
                  mount_at $box
                  for each in $(<handles$box); do handle open mnt$box $each; done | paste -sd ,
                done
                handle open mnt1 $(head -n 1 handles3)
                """).lines())
                .containsExactly(
                        "open,projects/team/open: file,ESTALE,ESTALE,ESTALE,ESTALE",
                        "open,projects/team/open: file,closed,ESTALE,ESTALE,ESTALE",
                        "ESTALE");
    }

    @Test
    @Tag("long")
    @Timeout(value = 10, unit = TimeUnit.MINUTES)
    void aRotationOutlastsKillsKeepsMountsAndOpenFilesAndLeavesTheOldKeysUseless() {
        assertThat(run("""
                set_up 1 init --roles meta,chunk --replication 2
                start 1 meta-server; start 1 chunk-server
                await 'at 1 status'
                for box in 2 3; do
                  set_up $box join 127.0.0.1 "$(token $((box - 1)))" --roles meta,chunk
                  start $box meta-server; start $box chunk-server
                  await "test \\$(members 1) = $box"
                done
                add 4 --user ada:1001:1001; add 5 --user away:1002:1002; add 6 --user gone:1003:1003
                mount_at 1; mount_at 4
                install -d -o 1001 -m 700 mnt1/ada; chmod 711 mnt1
                (
                  exec 3<>mnt4/ada/unlinked 4>mnt4/ada/read-only
                  echo before >&3; rm mnt4/ada/unlinked; chmod 400 mnt4/ada/read-only
                  until test -e enough; do sleep 1; done
                  echo after >&3; echo written >&4
                  python3 -c 'import os; os.fsync(3); os.fsync(4); print(os.pread(3, 99, 0).split(), os.fstat(3).st_nlink)'
                ) & holder=$!
                load() {
                  cd $1; exec 5>>log$2
                  for ((n = 0; ; n++)); do
                    head -c 200k /dev/urandom >$SCRATCH/piece$2; cp $SCRATCH/piece$2 .; echo $n >&5
                    dd if=piece$2 iflag=direct bs=1M status=none | cmp - $SCRATCH/piece$2
                    test ! -e $SCRATCH/enough || break
                    sleep 0.1
                  done
                  seq 0 $n | cmp - log$2
                }
                load mnt1/ada 1 & first=$!
                load mnt4/ada 4 & second=$!
                at 1 admin backup old-backup; mkdir box7; cp -a box2/{keys,varve.conf} box7
                unused=$(at 1 admin invite --roles none | cut -d ' ' -f 3-)

                at 1 admin rotate-keys --limit 40s >rotation.out 2>&1 & rotation=$!
                await 'grep -x "  Waiting for away@box5, gone@box6." rotation.out'
                at 1 status | grep -o 'keys are being replaced, which waits for away@box5' || true
                says 'being replaced' at 1 admin invite
                kill $rotation $(pgrep -P $rotation) 2>/dev/null || true
                for box in 1 2; do
                  stop $box meta-server; start $box meta-server
                  await "at 3 admin wait-healthy --storage --limit 5s"
                done
                at 5 status >/dev/null 2>&1 || true
                at 2 admin rotate-keys --limit 20s --revoke-absent | grep -o 'Revoked gone\\|open nothing'

                sleep 3; touch enough; wait $first; wait $second; wait $holder
                cat mnt1/ada/read-only
                fs 5 -test -d /
                says 'certificate is not valid' at 7 status
                cp box1/keys/ca.pem box7/keys; says 'certificate is not valid' at 7 status
                says 'not a meta server of the cluster' at 8 $unused --address 127.0.0.8
                at 6 $(at 1 admin invite --user gone:1003:1003 | sed 's/.*varve //') --name box6 >/dev/null; fs 6 -test -d /
                at 1 admin wait-healthy; at 1 fsck --verify >/dev/null 2>&1

                umount mnt1 mnt4
                for box in 1 2 3; do stop $box meta-server; rm -r box$box/meta; done
                at 1 admin restore old-backup >/dev/null
                for box in 1 2 3; do start $box meta-server; done
                await 'test $(members 1) = 3'
                says 'certificate is not valid' at 7 status
                says "does not have its CA's key" at 1 admin invite
                at 1 admin rotate-keys --limit 20s --revoke-absent | grep -o 'open nothing'
                add 8 --roles none; fs 8 -test -d /ada
                """).lines())
                .containsExactly(
                        "keys are being replaced, which waits for away@box5",
                        "Revoked gone",
                        "open nothing",
                        "[b'before', b'after'] 0",
                        "written",
                        "open nothing");
    }

    @Test
    @Tag("upgrade")
    @Timeout(value = 10, unit = TimeUnit.MINUTES)
    void hostsOfTheLastReleaseGetTheirRolesWhileTheyRun() {
        assertThat(run("""
                varve() { "$release" "$@"; }
                start() { "$release" $2 --conf "$(conf $1)" >>box$1.$2.log 2>&1 & echo $! >box$1.$2.pid; }
                release=$OLD
                set_up 1 init --roles meta --replication 1
                start 1 meta-server
                await 'at 1 status'
                set_up 2 join 127.0.0.1 "$(token 1)" --roles meta
                set_up 3 join 127.0.0.1 "$(token 2)" --roles chunk
                start 2 meta-server; start 3 chunk-server
                await 'test $(members 1) = 2'
                set_up 4 $(at 1 admin invite | cut -d ' ' -f 3-) --roles none
                add 5 --user ada:1001:1001
                mkdir box6; cp -a box4/{keys,varve.conf} box6
                fs 1 -chmod 777 /
                mount_at 5
                (
                  exec 3>mnt5/open; chmod 400 mnt5/open
                  for ((n = 0; ; n++)); do echo $n >&3; sync mnt5/open; test ! -e enough || break; sleep 0.2; done
                  seq 0 $n | cmp - mnt5/open
                ) & writer=$!

                release=$(type -P varve)
                stop 1 meta-server; start 1 meta-server
                at 1 admin wait-healthy
                stop 2 meta-server; start 2 meta-server; stop 3 chunk-server; start 3 chunk-server
                at 1 admin wait-healthy
                says 'feature level 2' at 1 admin invite --squash-root
                at 1 admin upgrade finish >/dev/null
                await 'test $(at 4 admin identities | grep -c roles) = 4'
                at 4 admin identities | awk '/roles/ { print $2, $NF }'
                says 'role meta' at 4 admin backup stolen
                release=$OLD says 'role meta' at 6 admin backup stolen
                says 'clients of the last release' at 1 admin rotate-keys
                touch enough; wait $writer; umount mnt5

                mount_at 4; mount_at 5
                at 2 admin rotate-keys | grep -o 'open nothing'
                cmp mnt4/open mnt5/open
                says 'certificate is not valid' at 6 status
                """).lines())
                .containsExactly("box1 meta", "box2 meta", "box3 chunk", "box4 none", "open nothing");
    }

    private static String run(String script) {
        try (LocalCluster folder = LocalCluster.prepare()) {
            Shell shell = folder.shell()
                    .with("OLD", Project.root().resolve("target/release/bin/varve"))
                    .with(
                            "HANDLES",
                            Project.root()
                                    .resolve("native-test/src/test/resources/io/varve/nativetest/mount/handles.py"))
                    .within(Duration.ofMinutes(9))
                    .with("SCRIPT", HostsTest.HOSTS + HELPERS + script);
            // The namespaces take every server and mount with them.
            return shell.ok("unshare --net --mount-proc --pid --fork --kill-child bash -e -o pipefail -c \"$SCRIPT\"");
        }
    }
}
