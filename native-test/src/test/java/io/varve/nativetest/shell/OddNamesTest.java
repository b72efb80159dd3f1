package io.varve.nativetest.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import java.time.Duration;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Any name that a mount accepts also works in the shell and in Hadoop. */
class OddNamesTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String top = cluster.newDirectory();
    private final Shell mount =
            cluster.shell().cd(cluster.mnt().resolve(top)).with("D", "/" + top).with("LC_ALL", "C");

    @BeforeEach
    void makeTheNames() {
        mount.ok("""
                mkdir -p in/d:1 own hadoops
                for name in 03:52:55.log : a: d:1/e:2 '%41' '#?' '[*]' '{a,b}' 'b\\s' ' x ' -f $'new\\nline' \\
                    $'\\xff' $'\\xc3\\xa9\\xe9' $'\\xf4\\x8f\\xbb\\xbf' $'\\xe2\\x80\\x80'; do echo a > "in/$name"; done
                """);
    }

    @Test
    void theyAreMatchedCopiedReadAndPrinted() {
        assertThat(mount.ok("""
                varve fs -cp "$D/in/*" $D/own; diff -r in own
                varve fs -D a=b -cp "$D/in/*" $D/hadoops; diff -r in hadoops
                varve fs -text "$D/in/*:*.log" "$D/in/d:1/*" $D/in/$'\\xff'
                cmp <(varve fs -find $D/in -print0 | sort -z) <(find in -printf "$D/%p\\0" | sort -z)
                """)).isEqualTo("a\na\na\n");
    }

    @Test
    @Tag("long")
    void everyCommandTakesThemAsOperands() {
        mount.with("HOME_DIRECTORY", cluster.mnt().resolve("user/root"))
                .within(Duration.ofMinutes(10))
                .ok("""
                fs() { varve fs "$@"; }
                n=${D#/}:$'\\xff'
                echo one | fs -appendToFile - "$n"; fs -touchz "$n".{2,3}; fs -touch "$n"
                [ "$(fs -stat %n "$n")" = "$n" ]; [ "$(fs -head "$n")$(fs -tail "$n")" = oneone ]
                fs -find -name "$n" | grep -aF "$n"
                fs -setfacl -m user:daemon:r-- "$n"; fs -setfattr -n user.k -v v "$n"
                getfattr -n user.k "$HOME_DIRECTORY/$n"; fs -getfacl "$n" | grep -a daemon
                fs -checksum "$n"; fs -count "$n"; fs -concat "$n" "$n".{2,3}; fs -truncate 2 "$n"
                fs -getmerge $D/in/d:1 "merged: %1"; [ "$(cat "merged: %1")" = a ]; fs -appendToFile "merged: %1" $D/more
                fs -D a=b -get $D/in/d:1 got:1; diff -r -x '.*.crc' in/d:1 got:1
                fs -D a=b -put "$PWD/in/03:52:55.log" $D/put; cmp put in/03:52:55.log
                fs -createSnapshot $D/in 03:52; fs -renameSnapshot $D/in 03:52 03:53; ls in/.snapshot/03:53
                fs -deleteSnapshot $D/in 03:53
                fs -D a=b -mv "$n" $D/own; fs -D a=b -rm "$D/own/$n"
                [ "$(cat "$HOME_DIRECTORY/.Trash/Current$D/own/$n")" = on ]
                """);
    }
}
