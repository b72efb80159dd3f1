package io.varve.hadoop.job;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gives a job its own versions of libraries that the system class loader has too, while Hadoop goes on using those. Only
 * the JDK and Hadoop are shared between the two.
 */
final class JobFirstLoader extends URLClassLoader {
    static {
        registerAsParallelCapable();
    }

    /** Only asked which files it has. */
    private final URLClassLoader shared;

    JobFirstLoader(Collection<Path> entries, Collection<Path> hadoop) throws IOException {
        super(urls(entries), getSystemClassLoader());
        shared = ordinary(hadoop, getPlatformClassLoader());
    }

    /** A loader that asks its parent first. */
    static URLClassLoader ordinary(Collection<Path> entries, @Nullable ClassLoader parent) throws IOException {
        return new URLClassLoader(urls(entries), parent);
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (own(name.replace('.', '/') + ".class") == null) {
            return super.loadClass(name, resolve);
        }
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : findClass(name);
        }
    }

    @Override
    public @Nullable URL getResource(String name) {
        URL own = own(name);
        return own != null ? own : super.getResource(name);
    }

    @Override
    public void close() throws IOException {
        try (shared) {
            super.close();
        }
    }

    private @Nullable URL own(String name) {
        URL found = findResource(name);
        return found != null && shared.getResource(name) == null ? found : null;
    }

    private static URL[] urls(Collection<Path> entries) throws IOException {
        List<URL> urls = new ArrayList<>();
        for (Path entry : entries) {
            urls.add(entry.toUri().toURL());
        }
        return urls.toArray(URL[]::new);
    }
}
