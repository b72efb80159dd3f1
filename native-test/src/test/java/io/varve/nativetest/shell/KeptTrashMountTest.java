package io.varve.nativetest.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.ExtraMount;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** {@code varve trash} and {@code varve snapshot schedule}, as users meet them on a mount. */
@Tag("long")
class KeptTrashMountTest {
    private static final String PRELUDE = """
            as() { local uid=$1; shift; setpriv --reuid $uid --regid $uid --clear-groups "$@"; }
            describe() { (cd "$1"; find . -printf '%p %y %m %U %G %n %s %T@ %l\\n' | sort; find . -type f -exec md5sum {} + | sort); }
            """;

    private final LocalCluster cluster = LocalCluster.shared();
    private final String directory = "/" + cluster.newDirectory();
    private final Shell shell =
            cluster.shell().with("D", directory).cd(cluster.mnt().resolve(directory.substring(1)));

    @Test
    void aTreeComesBackAsItWasWithoutWhatWasRemovedFromItEarlier() {
        ok("""
                varve trash keep . 1h
                mkdir -p t/a/b t/empty; head -c 300000 /dev/urandom > t/a/b/big; ln t/a/b/big t/hard; ln -s a/b t/link
                mkfifo t/pipe; echo odd > t/$'new\\nline\\xff'; chown -R 5101:5102 t/a; chmod 2750 t/a
                setfattr -n user.k -v v t/a; touch t/journal; rm t/journal
                before=$(describe t)
                exec 3< t/a
                rm -r t; test -z "$(ls -A)"
                varve trash restore t
                test "$(describe t)" = "$before"; test "$(getfattr --only-values -n user.k t/a)" = v
                """);
        assertThat(ok("varve trash list --json .")).hasLineCount(1).contains(directory + "/t/journal");
    }

    @Test
    void aDirectoryThatIsStillThereGetsBackWhatTheLastRemovalTookOrAllSinceATime() {
        assertThat(ok("""
                varve trash keep . 1h
                mkdir sub; touch a b c sub/d; rm a; rm b; rm -r c sub
                varve trash restore . >&2; echo *; varve trash restore . --since 5m >&2; echo * sub/*
                """)).isEqualTo("c sub\na b c sub sub/d\n");
    }

    @Test
    void aDirectoryThatWasMadeAgainIsFilledUnlessItIsMoreOpen() {
        ok("varve trash keep . 1h; mkdir -m 700 out; touch out/f; rm -r out; mkdir -m 755 out");

        assertThat(shell.run("varve trash restore out").stderr()).contains("wider permissions");
        assertThat(ok("chmod 700 out; varve trash restore out >&2; ls out")).isEqualTo("f\n");
    }

    @Test
    void anOverwrittenFileIsHadBackBesideTheNewOneByItsInode() {
        ok("varve trash keep . 1h; for n in 1 2 3; do echo $n > new; stat -c %i new >> inodes; mv new f; done");

        assertThat(shell.run("varve trash restore f").stderr()).contains("File exists", "--to");
        assertThat(ok("""
                varve trash restore f --to first --inode $(head -1 inodes) >&2; varve trash restore f --to second >&2
                cat first second f
                """)).isEqualTo("1\n2\n3\n");
    }

    @Test
    void aUserWithoutAHomeRemovesAndRestoresAndOthersSeeNothingOfIt() {
        ok("install -d -m 700 -o 5111 own; as 5111 sh -c 'mkdir own/t; echo mine > own/t/f'");
        ok("as 5111 varve fs -rm -r $D/own/t; test ! -e own/t");

        assertThat(ok("as 5112 varve trash list $D")).isEmpty();
        assertThat(ok("as 5112 varve trash empty $D 2>&1")).contains("The trash holds nothing from there");
        assertThat(shell.run(PRELUDE + "as 5112 varve trash restore $D/own/t").exitCode())
                .isEqualTo(1);
        assertThat(ok("as 5111 varve trash restore $D/own/t/f >&2; stat -c %u own/t; cat own/t/f"))
                .isEqualTo("5111\nmine\n");
    }

    @Test
    void theShellsTrashIsListedRestoredAndEmptiedByThePathsThatFilesHad() {
        ok("""
                mkdir -p t/sub; echo inner > t/sub/g
                for n in 1 2; do echo $n > f; varve fs -rm $D/f; done; varve fs -rm -r $D/t
                """);

        assertThat(ok("varve trash list . | tail -n +2 | grep -o \"$D/.*\" | sort | sed \"s,$D/,,\""))
                .isEqualTo("f\nf\nt\nt/sub\nt/sub/g\n");
        assertThat(
                        ok(
                                "varve trash restore f >&2; varve trash restore t >&2; varve trash empty .; varve trash list .; cat f t/sub/g"))
                .isEqualTo("2\ninner\n");
    }

    @Test
    void aConfinedHostHasOnlyItsSubtreesTrash() {
        ok("varve trash keep . 1h; mkdir in out; touch in/f in/g out/f; rm in/f in/g out/f");

        assertThat(shell.cd(cluster.scratch()).ok("""
                varve $(varve admin invite --subtree $D/in | sed 's/.*varve //') --conf $PWD/confined/varve.conf --name confined --address 127.0.0.2 >&2
                sed -i '/^local-sockets/d; 1i local-sockets = false' confined/varve.conf
                there() { varve trash "$@" --conf confined/varve.conf; }
                there list --json | wc -l; there restore $D/in/f >&2
                there restore $D/out/f --to $D/in/taken || there empty /
                varve trash list --json $D | wc -l; ls $MNT$D/in
                """)).isEqualTo("2\n1\nf\n");
    }

    @Test
    void oneCommandOfTheShellIsOneRemoval() {
        assertThat(ok("""
                varve trash keep . 1h; mkdir a b; touch a/f b/f c
                varve fs -rm -r "$D/*"; varve trash restore . >&2; echo * */f
                """)).isEqualTo("a b c a/f b/f\n");
    }

    @Test
    void aDeferredRemovalIsKeptThoughAnotherMountMovesItsDirectoryOutAtOnce() {
        try (ExtraMount deferring = cluster.mount("writeback")) {
            ok("mkdir -p kept/a/b; varve trash keep kept 1h; touch kept/a/b/{1..9}");
            shell.with("B", deferring.path() + directory + "/kept/a/b").ok("""
                    perl -e 'stat "$ENV{B}/$_" for 1..9; unlink "$ENV{B}/$_" for 1..9; rename "kept/a", "a" or die'
                    """);

            assertThat(ok("varve trash list --json kept/a/b")).hasLineCount(9);
        }
    }

    @Test
    void aTreeThatHadoopDeletesIsFoundUnderItsOwnName() {
        assertThat(ok("""
                varve trash keep . 1h; mkdir out; echo part > out/p
                varve fs -D fs.trash.interval=0 -rm -r -skipTrash $D/out >&2; varve trash restore out >&2; cat out/p
                """)).isEqualTo("part\n");
    }

    @Test
    void aScheduleKeepsItsLastSnapshotsAndARefusedRmdirIsExplained() {
        ok(
                "mkdir s; head -c 1M /dev/urandom > s/f; varve snapshot create s first; rm s/f; varve snapshot schedule s --every 1s=2");
        Await.until(
                "one has been deleted",
                () -> ok("varve admin audit")
                        .contains("op=delete-snapshot result=ok uid=0 from=\"schedule\" path=\"" + directory));
        assertThat(shell.run("varve snapshot schedule s --hourly 0").sentence()).contains("give --clear");
        ok("varve snapshot schedule s --clear");

        assertThat(ok("varve snapshot list --all ."))
                .matches("(?s)" + directory
                        + "/s/.snapshot/first\t\\S+Z\t1.0 MiB\n(\\S+/every-1s-\\S+\t\\S+\t0 B\n){2,3}");
        assertThat(shell.run("rmdir s").stderr()).contains("not empty");
        assertThat(shell.run("varve fs -rmdir $D/s").stderr()).contains("varve snapshot list");
        assertThat(cluster.process("mount").log()).contains("\"s\" was not removed: The directory has snapshots");
        Await.until("it is in the audit log", () -> ok("varve admin audit").contains("op=remove result=ENOTEMPTY"));
    }

    private String ok(String script) {
        return shell.ok(PRELUDE + script);
    }
}
