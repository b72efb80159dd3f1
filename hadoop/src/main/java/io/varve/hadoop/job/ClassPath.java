package io.varve.hadoop.job;

import com.google.common.base.Joiner;
import com.google.common.base.Splitter;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.collect.Sets;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.util.RunJar;
import org.apache.hadoop.util.ShutdownHookManager;
import org.jspecify.annotations.Nullable;

/**
 * A job's class path. The JVM starts with Hadoop and the few libraries that it cannot do without. The job's entries come
 * next, and Hadoop's other libraries last, so that the job's versions of those win.
 */
public final class ClassPath {
    private static final List<Path> HADOOP = parse(System.getProperty("java.class.path"));
    private static final List<Path> LIBRARIES = parse(System.getProperty("varve.job.libraries", ""));
    private static final Set<Path> JOINED = new LinkedHashSet<>(HADOOP);
    private static boolean librariesJoined;

    private final Set<Path> entries = new LinkedHashSet<>();
    private @Nullable Boolean replacesLibraries;

    public void add(Path entry) {
        entries.add(entry.toAbsolutePath());
    }

    /** Adds a class path as {@code java -cp} takes it. */
    public void addAll(String classPath) {
        entries.addAll(parse(classPath));
    }

    /** A job jar can hold more jars in {@code lib/}, and classes in {@code classes/}. */
    public void addJobJar(Path jar, Path unpacked, Pattern alsoUnpacked) throws IOException {
        RunJar.unJar(jar.toFile(), unpacked.toFile(), Pattern.compile("(?:classes|lib)/.*|" + alsoUnpacked));
        add(jar);
        add(unpacked.resolve("classes"));
        addJarsIn(unpacked.resolve("lib"));
    }

    public void addJarsIn(Path folder) {
        jarsIn(folder).forEach(this::add);
    }

    /** Gives Hadoop's libraries precedence over the job's own versions, as YARN does. */
    public void putLibrariesFirst() throws IOException {
        joinLibraries();
        replacesLibraries = false;
    }

    /** A new loader for the entries, in which the job's static fields start fresh. */
    public URLClassLoader newLoader() throws IOException {
        joinLibraries();
        return replacesLibraries()
                ? new JobFirstLoader(Lists.newArrayList(Iterables.concat(entries, LIBRARIES)), HADOOP)
                : JobFirstLoader.ordinary(entries, ClassLoader.getSystemClassLoader());
    }

    /**
     * Appends the entries to the system class loader, which is how a task sees them on YARN. It cannot be undone. Returns
     * the loader for the job to use, which is another only if libraries that it replaces were there first.
     */
    public ClassLoader joinSystemLoader() throws IOException {
        boolean librariesWereFirst = librariesJoined;
        try (URLClassLoader own = JobFirstLoader.ordinary(entries, null)) {
            // Hadoop cannot parse options with a commons-cli older than 1.3, which many job jars hold.
            if (own.findResource("org/apache/commons/cli/Option$Builder.class") == null) {
                join(Iterables.filter(LIBRARIES, jar -> jar.endsWith("commons-cli.jar")));
            }
        }
        join(entries);
        joinLibraries();
        return librariesWereFirst && replacesLibraries() ? newLoader() : ClassLoader.getSystemClassLoader();
    }

    /** Appends Hadoop's other libraries to the system class loader, ahead of any job that has not joined it yet. */
    public static void joinLibraries() throws IOException {
        join(LIBRARIES);
        librariesJoined = true;
    }

    /** A new folder on the system class path, for resources. It is deleted at exit. */
    public static Path joinNewFolder() throws IOException {
        Path folder = temporaryFolder();
        join(List.of(folder));
        return folder;
    }

    /** It is deleted at exit. */
    public static Path temporaryFolder() throws IOException {
        Path folder = Files.createTempDirectory("varve-jar");
        ShutdownHookManager.get().addShutdownHook(() -> FileUtil.fullyDelete(folder.toFile()), 0);
        return folder;
    }

    /** Whether the job brings its own copy of any class of Hadoop's libraries. */
    private boolean replacesLibraries() throws IOException {
        if (replacesLibraries == null) {
            // The working folder is left out, since it holds the whole distributed cache.
            Path work = Path.of("").toAbsolutePath();
            try (URLClassLoader own = JobFirstLoader.ordinary(Sets.difference(entries, Set.of(work)), null);
                    URLClassLoader libraries = JobFirstLoader.ordinary(LIBRARIES, null)) {
                replacesLibraries = com.google.common.reflect.ClassPath.from(own).getAllClasses().stream()
                        .map(type -> type.getResourceName())
                        .anyMatch(name -> !name.endsWith("-info.class") && libraries.findResource(name) != null);
            }
        }
        return replacesLibraries;
    }

    private static void join(Iterable<Path> more) throws IOException {
        ClassLoader system = ClassLoader.getSystemClassLoader();
        try {
            Method append = system.getClass().getDeclaredMethod("appendToClassPathForInstrumentation", String.class);
            append.setAccessible(true);
            for (Path entry : more) {
                if (Files.exists(entry) && JOINED.add(entry)) {
                    append.invoke(system, entry.toString());
                }
            }
        } catch (ReflectiveOperationException e) {
            throw new IOException("This JVM does not let its class path grow.", e);
        }
        System.setProperty("java.class.path", Joiner.on(File.pathSeparatorChar).join(JOINED));
    }

    private static List<Path> parse(String classPath) {
        return Splitter.on(File.pathSeparatorChar)
                .omitEmptyStrings()
                .splitToStream(classPath)
                .map(entry -> Path.of(entry).toAbsolutePath())
                .flatMap(entry -> entry.endsWith("*") ? jarsIn(entry.resolveSibling(".")) : Stream.of(entry))
                .map(Path::normalize)
                .toList();
    }

    /** As for {@code java -cp}, a folder that cannot be listed has none. */
    private static Stream<Path> jarsIn(Path folder) {
        File[] jars = folder.toFile().listFiles((parent, name) -> name.matches("(?is).*\\.jar"));
        return jars == null ? Stream.empty() : Stream.of(jars).map(File::toPath).sorted();
    }
}
