package io.varve.nativetest.mount;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.ExtraMount;
import io.varve.nativetest.harness.Project;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** File handles from one mount, opened on another that has never looked the files up. */
class FileHandlesTest {
    private static final String HANDLES = "handle() { python3 '%s' \"$@\"; }\n"
            .formatted(Project.root().resolve("native-test/src/test/resources/io/varve/nativetest/mount/handles.py"));

    @Test
    void aHandleFollowsItsFileToAnotherMountUntilItIsRemovedAndCannotBeGuessed() {
        assertThat(Hosts.fresh().run(HANDLES + """
                cd "$B"; mkdir -p a/b/c; for name in moved removed guessed; do echo $name > a/$name; done; touch a/b/c/inner
                moved=$(handle of a/moved); removed=$(handle of a/removed); guessed=$(handle of a/guessed)
                mv a/moved a/b; rm a/removed
                handle open "$A" $(handle of a/b/c)
                handle open "$A" $moved
                handle append "$A" $moved more; tail -n 1 a/b/moved; echo
                echo changed > a/b/moved; handle open "$A" $moved
                handle open "$A" $removed
                handle open "$A" ${guessed%:*}:0
                handle open "$A" ${guessed%:*}:${moved#*:}
                handle open "$A" 2:0
                handle open "$A" 99999999999:0
                """))
                .containsExactly(
                        "a/b/c: inner",
                        "moved",
                        "ok",
                        "more",
                        "changed",
                        "ESTALE",
                        "ESTALE",
                        "ESTALE",
                        "ESTALE",
                        "ESTALE");
    }

    @Test
    @Tag("long")
    void aSubdirectorysHandlesOutlastItsMountAndLeadNowhereElse() {
        Hosts hosts = Hosts.fresh();
        hosts.run("""
                mkdir -p out/deep export/{a/b,leaves/below}; echo secret > out/file
                for name in stays goes linked trashed; do echo $name > export/$name; done
                varve snapshot create "/$NAME/export" old; echo new > export/stays; varve trash keep "/$NAME/export" 1h
                """);
        String options = "subdir=/" + hosts.name() + "/export";
        withMount(hosts, options, """
                for path in . a/b stays goes linked trashed leaves/below .snapshot .snapshot/old/a/b .snapshot/old/stays; do
                  handle of "$AT/$path"
                done > handles
                handle of out/file >> handles
                """);
        hosts.run(
                "mv export/{goes,leaves} out/deep; ln export/linked export/a; mv export/linked out; rm export/trashed");

        assertThat(withMount(hosts, options, "for each in $(tac handles); do handle open \"$AT\" $each; done | tac"))
                .containsExactly(
                        ".: a stays",
                        "a/b:",
                        "new",
                        "ESTALE",
                        "linked",
                        "ESTALE",
                        "ESTALE",
                        "ESTALE",
                        "ESTALE",
                        "stays",
                        "ESTALE");
    }

    @Test
    @Tag("long")
    void aSnapshotCanBeExported() {
        Hosts hosts = Hosts.fresh();
        hosts.run("mkdir -p a/b; echo old > a/b/file; varve snapshot create \"/$NAME\" old; rm -r a");
        String options = "subdir=/" + hosts.name() + "/.snapshot/old";
        withMount(hosts, options, "for path in a/b/file a/b; do handle of \"$AT/$path\"; done > handles");

        assertThat(withMount(hosts, options, "for each in $(<handles); do handle open \"$AT\" $each; done"))
                .containsExactly("old", "a/b: file");
    }

    private static List<String> withMount(Hosts hosts, String options, String script) {
        try (ExtraMount mount = Hosts.CLUSTER.mount(options)) {
            return hosts.shell()
                    .with("AT", mount.path())
                    .run(HANDLES + script)
                    .ok()
                    .lines();
        }
    }
}
