package io.varve.cli.hadoop;

import com.google.common.collect.Lists;
import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Mounts;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Code;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.Stack;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.IParameterConsumer;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;

@Command(
        name = "jar",
        description = "Run an unchanged Hadoop job jar, as 'hadoop jar' does.",
        footer = {"", "A word count:", "  varve job jar hadoop-mapreduce-examples.jar wordcount /books /counts"})
public final class JarCommand implements Callable<Integer> {
    private static final Set<String> TAKING_LOCAL_FILES = Set.of("-conf", "-files", "-archives", "-libjars", "-file");

    @Mixin
    private ConfOption conf = new ConfOption();

    @Parameters(
            paramLabel = "JAR [CLASS] ARGUMENT...",
            hideParamSyntax = true,
            arity = "1..*",
            parameterConsumer = RestOfLine.class,
            description = "A jar on this machine, its main class unless it names one, and that class's arguments.")
    private List<String> words = new ArrayList<>();

    @Override
    public Integer call() throws IOException {
        String jar = words.get(0);
        if (!new File(jar).isFile()) {
            throw FsException.of(Code.ENOENT, "%s is not a file on this machine.", jar);
        }
        Config config = conf.load();
        return Driver.run(config, jar, withClusterPaths(config), ProcessBuilder.Redirect.INHERIT);
    }

    /**
     * Rewrites each argument that is an absolute path under a mount as a cluster path. Paths inside longer arguments
     * are left alone.
     */
    private List<String> withClusterPaths(Config config) throws IOException {
        Mounts mounts = Mounts.read();
        List<String> changed = new ArrayList<>();
        String previous = "";
        for (String argument : words.subList(1, words.size())) {
            ClusterPath mounted = argument.startsWith("/") && !TAKING_LOCAL_FILES.contains(previous)
                    ? mounts.mountedPath(config, argument)
                    : null;
            changed.add(mounted == null ? argument : EscapedText.text(mounted.toBytes()));
            previous = argument;
        }
        return changed;
    }

    /** Passes everything after the jar to the jar, including what looks like an option. */
    static final class RestOfLine implements IParameterConsumer {
        @Override
        @SuppressWarnings("JdkObsolete") // Picocli's interface uses Stack.
        public void consumeParameters(Stack<String> line, ArgSpec parameter, CommandSpec command) {
            parameter.setValue(List.copyOf(Lists.reverse(line)));
            line.clear();
        }
    }
}
