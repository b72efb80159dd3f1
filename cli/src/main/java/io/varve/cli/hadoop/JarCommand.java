package io.varve.cli.hadoop;

import io.varve.cli.common.Arguments;
import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Mounts;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.IModelTransformer;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;

@Command(
        name = "jar",
        description = "Run an unchanged Hadoop job jar, as 'hadoop jar' does.",
        modelTransformer = JarCommand.RestIsTheJars.class,
        footer = {"", "A word count:", "  varve job jar hadoop-mapreduce-examples.jar wordcount /books /counts"})
public final class JarCommand implements Callable<Integer> {
    private static final Set<String> TAKING_LOCAL_FILES = Set.of("-conf", "-files", "-archives", "-libjars", "-file");

    @Mixin
    private ConfOption conf = new ConfOption();

    @Parameters(index = "0", paramLabel = "JAR", description = "A file on this machine. Varve's options go before it.")
    private String jar = "";

    @Parameters(
            index = "1..*",
            paramLabel = "ARGUMENT",
            description = "The main class, unless the jar names one, and then its arguments.")
    private List<String> arguments = new ArrayList<>();

    @Override
    public Integer call() throws IOException {
        if (!new File(jar).isFile()) {
            throw FsException.of(Code.ENOENT, "%s is not a file on this machine.", jar);
        }
        Config config = conf.load();
        return Driver.run(config, jar, withClusterPaths(config), ProcessBuilder.Redirect.INHERIT);
    }

    /** Only a whole argument that is an absolute path under a mount is taken for a path. */
    private List<String> withClusterPaths(Config config) throws IOException {
        Mounts mounts = Mounts.read();
        List<String> changed = new ArrayList<>();
        String previous = "";
        for (String argument : arguments) {
            ClusterPath mounted = argument.startsWith("/") && !TAKING_LOCAL_FILES.contains(previous)
                    ? mounts.mountedPath(config, argument)
                    : null;
            changed.add(mounted == null ? argument : Arguments.text(mounted.toBytes()));
            previous = argument;
        }
        return changed;
    }

    static final class RestIsTheJars implements IModelTransformer {
        @Override
        public CommandSpec transform(CommandSpec command) {
            command.parser().stopAtPositional(true);
            return command;
        }
    }
}
