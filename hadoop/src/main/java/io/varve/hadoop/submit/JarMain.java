package io.varve.hadoop.submit;

import com.google.common.base.Splitter;
import com.google.common.base.Throwables;
import io.varve.hadoop.fs.HdfsAuthorities;
import io.varve.hadoop.job.ClassPath;
import io.varve.hadoop.job.JobJvm;
import io.varve.hadoop.s3.S3Defaults;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.regex.Pattern;
import java.util.zip.ZipException;
import org.apache.hadoop.conf.Configuration;
import org.jspecify.annotations.Nullable;

/** Runs the driver of a job jar, as {@code hadoop jar} does, with Varve as its file system and its cluster. */
public final class JarMain {
    private JarMain() {}

    private interface Step {
        void run() throws IOException, ReflectiveOperationException;
    }

    /** JAR [CLASS] ARGS... The cluster is that of {@code $VARVE_CONF}, whatever site files are on the class path. */
    public static void main(String[] given) {
        orFail(() -> runJar(List.of(given), () -> {
            S3Defaults.add();
            JobJvm.addDefaults();
            logIn();
            // A cluster that cannot be reached gets one sentence, whatever the driver would make of it.
            Submitter.of(new Configuration(false)).hasHome();
        }));
    }

    /** {@code hadoop jar JAR [CLASS] ARGS...}, which follows the site files, and connects only when it has to. */
    public static void runJar(List<String> given) {
        orFail(() -> runJar(given, JarMain::setUpForProgram));
    }

    /** {@code hadoop CLASS ARGS...} */
    public static void runClass(String name, List<String> arguments) {
        orFail(() -> run("The class path", new ClassPath(), name, arguments, JarMain::setUpForProgram));
    }

    /** Completes the class path and the settings, for a command of Hadoop's that the caller runs itself. */
    public static void prepare() throws IOException {
        join(new ClassPath(), List.of());
        setUp();
    }

    /** For a user's program, which may read settings without expanding their variables, as Pig does. */
    private static void setUpForProgram() throws IOException {
        HdfsAuthorities.writeDefaultTo(ClassPath.joinNewFolder());
        setUp();
    }

    private static void setUp() throws IOException {
        S3Defaults.add();
        JobJvm.addDefaultsBelowSiteFiles();
        logIn();
    }

    private static void logIn() throws IOException {
        DriverLogin.run();
        VarveClientProvider.replaceYarn();
    }

    private static void runJar(List<String> given, Step setUp) throws IOException, ReflectiveOperationException {
        Path jar = Path.of(given.get(0));
        List<String> arguments = new ArrayList<>(given.subList(1, given.size()));
        String name = mainClassOf(jar);
        if (name == null && arguments.isEmpty()) {
            throw new IOException(jar + " names no main class; give one after it.");
        }
        ClassPath path = new ClassPath();
        path.addJobJar(jar, ClassPath.temporaryFolder(), Pattern.compile(""));
        run(jar.toString(), path, (name != null ? name : arguments.remove(0)).replace('/', '.'), arguments, setUp);
    }

    private static void run(String source, ClassPath path, String name, List<String> arguments, Step setUp)
            throws IOException, ReflectiveOperationException {
        Method main;
        try {
            main = join(path, arguments).loadClass(name).getMethod("main", String[].class);
        } catch (ClassNotFoundException e) {
            throw new IOException(source + " has no class " + name + ".");
        } catch (NoSuchMethodException e) {
            main = null;
        }
        if (main == null || !Modifier.isStatic(main.getModifiers())) {
            throw new IOException(name + " has no static method main(String[]).");
        }
        setUp.run();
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
    private static ClassLoader join(ClassPath path, List<String> arguments) throws IOException {
        path.addAll(System.getenv().getOrDefault("HADOOP_CLASSPATH", ""));
        int option = arguments.indexOf("-libjars");
        if (option >= 0 && option + 1 < arguments.size()) {
            for (String jar : Splitter.on(',').split(arguments.get(option + 1))) {
                // A jar on another file system reaches only the tasks.
                if (!jar.matches("(?s)(?!file:)\\w+:.*")) {
                    path.addAll(jar.replaceFirst("^file:", ""));
                }
            }
        }
        return path.joinSystemLoader();
    }

    private static void orFail(Step step) {
        try {
            step.run();
        } catch (InvocationTargetException e) {
            fail(e.getTargetException());
        } catch (Throwable e) {
            fail(e);
        }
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
