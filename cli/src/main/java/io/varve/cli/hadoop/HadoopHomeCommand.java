package io.varve.cli.hadoop;

import com.google.common.base.Splitter;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        description = "Print a HADOOP_HOME whose hadoop, hdfs, mapred and yarn commands use Varve.",
        footer = {"", "  export HADOOP_HOME=$(varve hadoop-home)", "  export PATH=$HADOOP_HOME/bin:$PATH"})
public final class HadoopHomeCommand implements Callable<Integer> {
    /** For the home's own script: prints the command line of the JVM that it becomes, with a NUL after each word. */
    @Option(names = "--jvm", hidden = true)
    private boolean jvm;

    @Override
    public Integer call() throws IOException {
        System.out.print(jvm ? String.join("\0", jvm()) + "\0" : HadoopJars.home() + "\n");
        return 0;
    }

    private static List<String> jvm() throws IOException {
        String site = variable("HADOOP_CONF_DIR");
        List<String> first = variable("HADOOP_USER_CLASSPATH_FIRST").isEmpty()
                ? List.of()
                : Splitter.on(':').omitEmptyStrings().splitToList(site + ":" + variable("HADOOP_CLASSPATH"));
        List<String> line = new ArrayList<>();
        line.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        line.addAll(HadoopJars.jvm(first, List.of(site, HadoopJars.conf().toString())));
        line.add("-Dvarve.hadoop.classpath=" + HadoopJars.withHadoop());
        line.add("-Dvarve.hadoop.tools=" + Path.of(HadoopJars.tool("streaming")).getParent());
        line.add("-Dvarve.scripted.level=INFO");
        addIfSet(line, "-Dhadoop.root.logger=", variable("HADOOP_ROOT_LOGGER"));
        addIfSet(line, "-Xmx", size("HADOOP_HEAPSIZE"));
        addIfSet(line, "-Xmx", size("HADOOP_HEAPSIZE_MAX"));
        addIfSet(line, "-Xms", size("HADOOP_HEAPSIZE_MIN"));
        List<String> own = Splitter.onPattern("\\s+")
                .omitEmptyStrings()
                .splitToList(variable("HADOOP_OPTS") + " " + variable("HADOOP_CLIENT_OPTS"));
        // A site's options were written for Java 8, and name collectors and flags that are gone.
        line.add("-XX:+IgnoreUnrecognizedVMOptions");
        // Most commands are brief, so they get the flags that start fastest. The user's own replace them.
        line.addAll(own.isEmpty() ? List.of("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1") : own);
        line.add("io.varve.hadoop.home.HomeMain");
        return line;
    }

    private static void addIfSet(List<String> line, String flag, String value) {
        if (!value.isEmpty()) {
            line.add(flag + value);
        }
    }

    /** A bare number is in MiB. */
    private static String size(String name) {
        return variable(name).replaceFirst("^[0-9]+$", "$0m");
    }

    private static String variable(String name) {
        return System.getenv().getOrDefault(name, "");
    }
}
