package io.varve.nativetest.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A copy is like its original, or the command fails and says why. */
class FaithfulCopyTest {
    private static final String TREE = """
            mkdir -p a/team a/drop; echo x > a/f; ln a/f a/team/again; echo y > a/program
            chown 4321:4322 a/program a/team; chmod 6755 a/program; chmod 2770 a/team; chmod 1777 a/drop
            ln -s f a/near; ln -s /usr/bin/python3 a/far; ln -s .. a/team/up; chown -h 4321 a/near
            """;
    private static final String SPECIALS = "mkfifo -m 640 a/pipe; mknod -m 600 a/null c 1 3\n";
    private static final String LIST = """
            list() { (cd "$1"; find . -printf '%p %y %m %U %G %n %l %Ts\\n' | sort); }
            """;

    private final LocalCluster cluster = LocalCluster.shared();
    private final Fs fs = Fs.of(cluster);
    private final String top = "/" + cluster.newDirectory();
    private final Path local = cluster.scratch().resolve(top.substring(1));
    private final Shell mount =
            cluster.shell().cd(Path.of(cluster.mnt() + top)).with("D", top).with("L", local);

    @Test
    void cpKeepsEveryKindOfFileWithAllItsAttributes() {
        mount.ok(TREE + SPECIALS + """
                setfacl -m u:4321:r a/f; setfacl -d -m g:4322:rx a/team; setfattr -n user.k -v v a/f; setfacl -d -m u:7:r .
                echo data | dd of=a/sparse bs=1 seek=5000000 status=none; setfacl -b a/sparse; truncate -s 1P a/sparse
                find a -exec touch -h -d 2001-02-03 {} +
                """);

        fs.ok("-cp -ptopax %s/a %s/b".formatted(top, top));

        assertThat(mount.ok(LIST + """
                diff <(list a) <(list b)
                attributes() { (cd "$1"; find . | sort | xargs getfattr -h -d -m -); }; diff <(attributes a) <(attributes b)
                cmp -n 6000000 a/sparse b/sparse; stat -c '%s %b' a/sparse b/sparse | uniq | wc -l; stat -c %t:%T b/null
                """)).isEqualTo("1\n1:3\n");
    }

    @Test
    void putAndGetKeepLinksAndSetIdBitsAndGetReportsWhatItCannotMake() {
        mount.ok("mkdir $L; cd $L\n" + TREE + SPECIALS + "find a -exec touch -h -d 2001-02-03 {} +");

        fs.ok("-put -p %s/a %s".formatted(local, top));
        Result back = fs.run("-get -p %s/a %s/b".formatted(top, local));

        assertThat(back.exitCode()).isEqualTo(1);
        assertThat(back.stderr().lines())
                .hasSize(2)
                .allMatch(line -> line.matches(".*(null|pipe)': Is not a regular file"));
        mount.ok(LIST + "diff <(list $L/a) <(list a); diff <(list a | grep -v 'null\\|pipe') <(list $L/b)");
    }

    @Test
    void aSetIdBitNeverPassesToAnotherOwner() {
        mount.ok(TREE + "chmod 777 .");

        Result byRoot = fs.run("-cp -ptp %s/a/program %s/roots".formatted(top, top));
        Result byUser = fs.as(5000).run("-cp -p %s/a/program %s/users".formatted(top, top));

        assertThat(List.of(byRoot, byUser)).allSatisfy(result -> {
            assertThat(result.exitCode()).isEqualTo(1);
            assertThat(result.stderr()).contains("without its set-uid or set-gid bit");
        });
        assertThat(mount.ok("stat -c '%a %u' roots users; cat users")).isEqualTo("755 0\n755 5000\ny\n");
    }

    @Test
    void aCopyIntoItselfEnds() {
        mount.ok("mkdir -p a/sub; echo x > a/f; ln -s a/sub inside");

        assertThat(fs.run("-cp %s/a %s/inside".formatted(top, top)).stderr()).contains("part of the copy itself");
        assertThat(fs.run("-cp -f %s/a/f %s/a".formatted(top, top)).stderr()).contains("are identical");
    }

    @Test
    void hadoopsShellCarriesSetIdBitsAndRefusesSymlinks() {
        mount.ok(TREE);

        Result refused = mount.run("varve fs -D a=b -cp -p $D/a $D/b");

        assertThat(refused.exitCode()).isEqualTo(1);
        assertThat(refused.stderr()).contains(top + "/a/far is a symlink");
        assertThat(
                        mount.ok(
                                "ls; find a -type l -delete; varve fs -D a=b -cp -p $D/a $D/b; stat -c %a b/{program,team,drop}"))
                .isEqualTo("a\n6755\n2770\n1777\n");
    }

    @Test
    @Tag("long")
    void distCpRefusesWhatItWouldLose() {
        Shell shell = mount.with("JAR", Project.root().resolve("hadoop/target/lib/job/hadoop-distcp.jar"));
        String distCp = "varve job jar $JAR ";
        shell.ok(
                "mkdir -p a/team; chmod 2770 a/team; echo x > a/03:52; echo y > a/$'\\xff'; ln -s 03:52 a/near; ln -s no a/far");

        assertRefused(shell.run(distCp + "$D/a $D/b"), "/a/far is a symlink that leads to nothing");
        assertRefused(shell.run("rm a/far; " + distCp + "-pugp $D/a $D/b"), "/a/near is a symlink");
        assertRefused(shell.run("rm a/near; " + distCp + "-pugp $D/a $D/b"), "/a/team is set-uid or set-gid");
        shell.ok("test ! -e b; " + distCp + "-Dfs.varve.lossy-copies=true -pugp $D/a $D/b; diff -r a b");
        shell.ok("ln -s 03:52 a/near; " + distCp + "$D/a $D/c; diff -r a c");
    }

    private static void assertRefused(Result result, String cause) {
        assertThat(result.exitCode()).isNotZero();
        assertThat(result.stderr()).contains(cause);
    }
}
