package io.varve.nativetest.mount;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.io.Resources;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.ExtraMount;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.TestProcess;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * A fresh directory of the shared cluster, seen through two mounts. Scripts start in $A, and the other view is $B. They
 * can run {@code $SYSCALLS}, {@code as UID COMMAND...}, and {@code fails COMMAND...}, which prints the end of the
 * command's error message.
 */
record Hosts(String name, Path a, Path b) {
    static final LocalCluster CLUSTER = LocalCluster.shared();

    private static final Map<String, ExtraMount> MOUNTS = new HashMap<>();
    private static final Path SYSCALLS = compile("syscalls");
    private static final String FUNCTIONS = """
            as() { local id=$1; shift; setpriv --reuid "$id" --regid "$id" --groups "${ALSO_IN:-$id}" "$@"; }
            fails() { local said; if said=$("$@" 2>&1); then echo "succeeded: $*"; else echo "${said##*: }"; fi; }
            umask 022
            """;

    /** Both on the default driver. */
    static Hosts fresh() {
        return fresh("");
    }

    /** $A is a mount with these options, kept for other tests that ask for the same. */
    static Hosts fresh(String options) {
        return on(MOUNTS.computeIfAbsent(options, CLUSTER::mount));
    }

    static Hosts on(ExtraMount mount) {
        String name = CLUSTER.newDirectory();
        return new Hosts(name, mount.path().resolve(name), CLUSTER.mnt().resolve(name));
    }

    /** The process behind $A in {@link #fresh()}. */
    static TestProcess defaultMount() {
        return MOUNTS.computeIfAbsent("", CLUSTER::mount).process();
    }

    Shell shell() {
        return CLUSTER.shell()
                .cd(a)
                .with("A", a)
                .with("B", b)
                .with("NAME", name)
                .with("SYSCALLS", SYSCALLS);
    }

    /** Requires success, and returns the lines of output. */
    List<String> run(String script) {
        return shell().run(FUNCTIONS + script).ok().lines();
    }

    Shell.Running start(String script) {
        return shell().start(FUNCTIONS + script);
    }

    /** Each line is a call for syscalls.c, followed by " => " and its result unless that is "ok". */
    void expect(String lines) {
        List<String> calls =
                lines.lines().map(line -> line.replaceFirst(" +=> .*", "")).toList();
        List<String> results = run(script(String.join("\n", calls)));
        List<String> seen = IntStream.range(0, results.size())
                .mapToObj(i -> calls.get(i)
                        + (results.get(i).equals("ok")
                                ? ""
                                : " => " + results.get(i).strip()))
                .toList();
        assertThat(seen).containsExactlyElementsOf(lines.lines().toList());
    }

    /** Makes the calls in a process that then stays alive, keeping its files open, until the result is closed. */
    Shell.Running hold(String calls) {
        Shell.Running holder = start(script(calls + "sleep 100000"));
        long count = calls.lines().count();
        Await.until("the calls have been made", () -> holder.soFar().lines().size() == count);
        assertThat(holder.soFar().lines()).containsOnly("ok");
        return holder;
    }

    static String script(String calls) {
        return "exec \"$SYSCALLS\" <<END\n" + calls + "\nEND";
    }

    /** Builds a program from the C file of that name among the resources. */
    static Path compile(String program) {
        try {
            Files.write(
                    CLUSTER.scratch().resolve(program + ".c"),
                    Resources.toByteArray(Resources.getResource(Hosts.class, program + ".c")));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        CLUSTER.shell().ok("gcc -O1 -Wall -pthread -o %1$s %1$s.c; chmod a+rx . %1$s".formatted(program));
        return CLUSTER.scratch().resolve(program);
    }
}
