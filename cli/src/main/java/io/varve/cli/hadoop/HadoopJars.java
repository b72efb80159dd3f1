package io.varve.cli.hadoop;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Locates the Hadoop jars, which the build keeps off this command's own class path. */
public final class HadoopJars {
    private HadoopJars() {}

    /** The {@code varve://} file system, with all that it needs but Hadoop. */
    public static String fileSystem() throws FsException {
        return built("target/varve-hadoop.jar").toString();
    }

    /** A class path that also has Hadoop's client, and settings that make Varve its default file system. */
    public static String withHadoop() throws FsException {
        return fileSystem() + ":" + built("target/lib") + "/*:" + built("conf");
    }

    /** The arguments of {@code java} for a job's driver or tasks, without the main class. */
    static List<String> jobJvm() throws IOException {
        Path lib = built("target/lib");
        List<String> arguments = new ArrayList<>(List.of(
                "-XX:-UsePerfData",
                "-Xlog:disable",
                "--enable-native-access=ALL-UNNAMED",
                "-Dsun.misc.unsafe.memory.access=allow",
                "-Dfile.encoding=UTF-8",
                "-Dvarve.job.libraries=" + lib.resolve("job"),
                "-cp",
                // In a fixed order, which must match that of the class-data archive.
                String.join(":", fileSystem(), jarsIn(lib))));
        // scripts/archive-classes makes this. The JVM ignores it once a jar or the JDK has changed.
        Path archive = lib.resolve("classes.jsa");
        if (Files.exists(archive)) {
            arguments.add("-XX:SharedArchiveFile=" + archive);
        }
        // The packages that Varve's task runner needs opened, and those that YARN opens for jobs.
        for (String name : List.of("java.io", "jdk.internal.loader", "java.lang")) {
            arguments.add("--add-opens=java.base/" + name + "=ALL-UNNAMED");
        }
        return arguments;
    }

    static String streaming() throws FsException {
        return built("target/lib/job/hadoop-streaming.jar").toString();
    }

    private static String jarsIn(Path folder) throws IOException {
        try (Stream<Path> files = Files.list(folder)) {
            return files.map(Path::toString)
                    .filter(name -> name.endsWith(".jar"))
                    .sorted()
                    .collect(Collectors.joining(":"));
        }
    }

    private static Path built(String name) throws FsException {
        Path top = Path.of(System.getProperty("varve.launcher", "bin/varve"))
                .toAbsolutePath()
                .resolve("../..")
                .normalize();
        Path path = top.resolve("hadoop").resolve(name);
        if (!Files.exists(path)) {
            throw FsException.of(Code.ENOENT, "%s is not built yet; run 'make build' in %s.", path, top);
        }
        return path;
    }
}
