package io.varve.hadoop.job;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.util.RunJar;

/**
 * A job's class path. Its entries come before the libraries that Varve provides for jobs, so the job's versions win.
 */
public final class ClassPath {
    /** The system property that names the folder of those libraries. */
    private static final String LIBRARIES = "varve.job.libraries";

    private final Set<Path> entries = new LinkedHashSet<>();

    public void add(Path entry) {
        entries.add(entry.toAbsolutePath());
    }

    /** A job jar can hold more jars in {@code lib/}, and classes in {@code classes/}. */
    public void addJobJar(Path jar, Path unpacked, Pattern alsoUnpacked) throws IOException {
        RunJar.unJar(jar.toFile(), unpacked.toFile(), Pattern.compile("(?:classes|lib)/.*|" + alsoUnpacked));
        add(jar);
        add(unpacked.resolve("classes"));
        addJarsIn(unpacked.resolve("lib"));
    }

    public void addJarsIn(Path folder) throws IOException {
        jarsIn(folder).forEach(this::add);
    }

    /**
     * A new loader gives a task fresh static fields, but its classes are found only by code that uses the job's class
     * loader.
     */
    public URLClassLoader newLoader() throws IOException {
        List<Path> all = whole();
        URL[] urls = new URL[all.size()];
        for (int i = 0; i < urls.length; i++) {
            urls[i] = all.get(i).toUri().toURL();
        }
        return new URLClassLoader(urls, ClassLoader.getSystemClassLoader());
    }

    /** Appends the entries to the system class loader, which is how a task sees them on YARN. It cannot be undone. */
    public ClassLoader joinSystemLoader() throws IOException {
        ClassLoader system = ClassLoader.getSystemClassLoader();
        try {
            Method append = system.getClass().getDeclaredMethod("appendToClassPathForInstrumentation", String.class);
            append.setAccessible(true);
            for (Path entry : whole()) {
                append.invoke(system, entry.toString());
            }
        } catch (ReflectiveOperationException e) {
            throw new IOException("This JVM does not let its class path grow.", e);
        }
        System.setProperty(
                "java.class.path",
                Stream.concat(
                                Stream.of(System.getProperty("java.class.path")),
                                whole().stream().map(Path::toString))
                        .collect(Collectors.joining(File.pathSeparator)));
        return system;
    }

    private List<Path> whole() throws IOException {
        return Stream.concat(entries.stream(), jarsIn(Path.of(System.getProperty(LIBRARIES))).stream())
                .filter(Files::exists)
                .toList();
    }

    private static List<Path> jarsIn(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            return List.of();
        }
        try (Stream<Path> files = Files.list(folder)) {
            return files.filter(file -> file.toString().matches("(?is).*\\.jar"))
                    .sorted()
                    .toList();
        }
    }
}
