package io.varve.hadoop.submit;

import com.google.common.base.Splitter;
import com.google.common.base.Throwables;
import io.varve.client.model.UserNames;
import io.varve.hadoop.job.ClassPath;
import io.varve.hadoop.job.JobJvm;
import io.varve.protocol.config.Config;
import io.varve.protocol.identity.LocalUsers;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.regex.Pattern;
import java.util.zip.ZipException;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.util.ShutdownHookManager;
import org.jspecify.annotations.Nullable;

/** Runs the driver of a job jar, as {@code hadoop jar} does, with Varve as its file system and its cluster. */
public final class JarMain {
    private JarMain() {}

    /** JAR [CLASS] ARGS... The cluster is that of {@code $VARVE_CONF}. */
    public static void main(String[] given) {
        JobJvm.setUpLogging();
        try {
            run(Path.of(given[0]), new ArrayList<>(List.of(given).subList(1, given.length)));
        } catch (InvocationTargetException e) {
            fail(e.getTargetException());
        } catch (Throwable e) {
            fail(e);
        }
    }

    private static void run(Path jar, List<String> arguments) throws IOException, ReflectiveOperationException {
        String name = mainClassOf(jar);
        if (name == null && arguments.isEmpty()) {
            throw new IOException(jar + " names no main class; give one after it.");
        }
        name = (name != null ? name : arguments.remove(0)).replace('/', '.');
        Method main;
        try {
            main = classPath(jar, arguments).joinSystemLoader().loadClass(name).getMethod("main", String[].class);
        } catch (ClassNotFoundException e) {
            throw new IOException(jar + " has no class " + name + ".");
        } catch (NoSuchMethodException e) {
            main = null;
        }
        if (main == null || !Modifier.isStatic(main.getModifiers())) {
            throw new IOException(name + " has no static method main(String[]).");
        }
        Config config = Config.find(null);
        JobJvm.addDefaults(config);
        String claimed = System.getenv("HADOOP_USER_NAME");
        int uid = LocalUsers.self().getUid();
        String user = uid == 0 && claimed != null && !claimed.isEmpty() ? claimed : UserNames.user(uid);
        JobJvm.logIn(user);
        Submitter.connect(config, user);
        main.setAccessible(true);
        main.invoke(null, (Object) arguments.toArray(String[]::new));
    }

    private static @Nullable String mainClassOf(Path jar) throws IOException {
        try (JarFile file = new JarFile(jar.toFile())) {
            Manifest manifest = file.getManifest();
            return manifest == null ? null : manifest.getMainAttributes().getValue(Attributes.Name.MAIN_CLASS);
        } catch (ZipException e) {
            throw new IOException(jar + " is not a jar, or is damaged.");
        }
    }

    /** Unlike in Hadoop, the driver can use the classes of -libjars without naming them in HADOOP_CLASSPATH too. */
    private static ClassPath classPath(Path jar, List<String> arguments) throws IOException {
        Path unpacked = Files.createTempDirectory("varve-jar");
        ShutdownHookManager.get().addShutdownHook(() -> FileUtil.fullyDelete(unpacked.toFile()), 0);
        ClassPath path = new ClassPath();
        path.addJobJar(jar, unpacked, Pattern.compile(""));
        List<String> more =
                new ArrayList<>(Splitter.on(':').splitToList(System.getenv().getOrDefault("HADOOP_CLASSPATH", "")));
        int option = arguments.indexOf("-libjars");
        if (option >= 0 && option + 1 < arguments.size()) {
            more.addAll(Splitter.on(',').splitToList(arguments.get(option + 1)));
        }
        for (String entry : more) {
            if (entry.endsWith("*")) {
                path.addJarsIn(Path.of(entry).toAbsolutePath().resolveSibling("."));
            } else if (!entry.isEmpty()) {
                path.add(Path.of(entry));
            }
        }
        return path;
    }

    /**
     * An I/O error is usually the user's to fix, so only its message is printed. Anything else also gets a stack trace.
     */
    private static void fail(Throwable failure) {
        boolean plain = failure.getMessage() != null
                && Throwables.getCausalChain(failure).stream().allMatch(IOException.class::isInstance);
        if (!plain) {
            failure.printStackTrace();
        }
        String sentence = plain ? failure.getMessage() : "The job's driver failed with " + failure;
        Submitter.tell(String.valueOf(sentence).strip().replaceFirst("\\.?$", "."));
        System.exit(1);
    }
}
