package io.varve.compute.jvm;

import com.google.common.escape.Escaper;
import com.google.common.escape.Escapers;
import io.varve.compute.wire.JvmSettings;
import io.varve.protocol.config.Config;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;

/**
 * The shell script that starts a task JVM. It runs as the job's owner, so the job's options and variables are expanded
 * only with the owner's rights.
 */
final class JvmScript {
    private static final Escaper BUT_VARIABLES = Escapers.builder()
            .addEscape('"', "\\\"")
            .addEscape('\\', "\\\\")
            .addEscape('`', "\\`")
            .build();

    /** The heap leaves room for classes, threads and the buffers of the file system's client. */
    private static final String SCRIPT = """
            trap 'kill -KILL 0' TERM
            { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
            mkdir tmp
            export HOME=$PWD TMPDIR=$PWD/tmp PATH=$PWD:$PATH LANG=C.UTF-8 VARVE_CONF=%s
            %s
            options=%s
            eval "options=($options)" || exit
            %s -XX:MaxRAM=%d -XX:MaxRAMPercentage=70 -XX:InitialRAMPercentage=25 -XX:+UseTransparentHugePages \\
              "-Djava.io.tmpdir=$TMPDIR" %s "${options[@]}" %s %s %d<&0 %d>&1 </dev/null >&2 &
            wait $!
            """;

    private JvmScript() {}

    static String of(List<String> arguments, Config config, JvmSettings settings, long memoryBytes) {
        int last = arguments.size() - 1;
        boolean ownCollector = settings.getOptions().matches("(?s).*-XX:\\+Use\\w+GC\\b.*");
        return SCRIPT.formatted(
                quoted(config.file().toString()),
                settings.getEnvironmentMap().entrySet().stream()
                        .map(variable -> "export %s=\"%s\""
                                .formatted(quoted(variable.getKey()), BUT_VARIABLES.escape(variable.getValue())))
                        .collect(Collectors.joining("\n")),
                quoted((ownCollector ? "" : "-XX:+UseSerialGC ") + settings.getOptions()),
                quoted(Path.of(System.getProperty("java.home"), "bin", "java").toString()),
                memoryBytes,
                arguments.subList(0, last).stream().map(JvmScript::quoted).collect(Collectors.joining(" ")),
                quoted(arguments.get(last)),
                quoted(config.name()),
                Pipes.ORDERS_FD,
                Pipes.EVENTS_FD);
    }

    static String spillingTo(Path folder, String script) {
        return "export %s=%s\n%s".formatted(Pipes.SPILLS_VARIABLE, quoted(folder.toString()), script);
    }

    private static String quoted(String text) {
        return "'" + text.replace("'", "'\\''") + "'";
    }
}
