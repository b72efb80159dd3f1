package io.varve.nativetest.hadoop;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Result;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.ShutdownHookManager;
import org.junit.jupiter.api.Test;

/** The jar that {@code varve classpath} names, in JVMs that have nothing else of Varve. */
class ShadedJarTest {
    private final LocalCluster cluster = LocalCluster.shared();

    /** Closes neither its file system nor one of its files. */
    static final class Careless {
        private Careless() {}

        public static void main(String[] arguments) throws IOException {
            FileSystem fs = FileSystem.newInstance(new Configuration());
            fs.create(new Path(arguments[0], "open")).writeBytes("left open\n");
            fs.open(new Path(arguments[0], "open"));
            System.exit(0);
        }
    }

    /** Takes Hadoop's hook away and closes its file system itself, after all other hooks, as HBase does. */
    static final class OwnShutdown {
        private OwnShutdown() {}

        public static void main(String[] arguments) throws Exception {
            FileSystem fs = FileSystem.get(new Configuration());
            FSDataOutputStream log = fs.create(new Path(arguments[0], "log"));
            Object cache = field(FileSystem.class, "CACHE").get(null);
            if (!ShutdownHookManager.get().removeShutdownHook((Runnable)
                    field(cache.getClass(), "clientFinalizer").get(cache))) {
                throw new IllegalStateException("Hadoop has no hook.");
            }
            ShutdownHookManager.get()
                    .addShutdownHook(
                            () -> {
                                try (fs;
                                        log) {
                                    log.writeBytes("last words\n");
                                } catch (IOException e) {
                                    throw new UncheckedIOException(e);
                                }
                            },
                            0);
            log.writeBytes("first words\n");
        }

        private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
            Field field = owner.getDeclaredField(name);
            field.setAccessible(true);
            return field;
        }
    }

    @Test
    void aProgramThatHasRemovedHadoopsShutdownHookCanWriteFromItsOwn() {
        assertThat(cluster.shell()
                        .with("TESTS", Project.root().resolve("native-test/target/test-classes"))
                        .with("MAIN", OwnShutdown.class.getName())
                        .with("TOP", cluster.newDirectory())
                        .ok("""
                        java -XX:TieredStopAtLevel=1 -cp "$(varve classpath --hadoop):$TESTS" "$MAIN" "/$TOP"
                        cat "$MNT/$TOP/log"
                        """))
                .isEqualTo("first words\nlast words\n");
    }

    @Test
    void noClassInItCanClashWithThoseOfAProgramButTheInterfaceThatOlderHadoopsLack() throws IOException {
        try (JarFile jar = new JarFile(cluster.shell().ok("varve classpath").strip())) {
            assertThat(jar.stream()
                            .map(JarEntry::getName)
                            .filter(name -> name.matches(".*\\.(class|so)|META-INF/services/.+")))
                    .contains("io/varve/hadoop/fs/VarveFileSystem.class", "org/apache/hadoop/fs/LeaseRecoverable.class")
                    .allMatch(name -> name.matches("(io/varve/hadoop/|varve/shaded/|META-INF/native/libvarve_shaded_"
                            + "|META-INF/services/org.apache.hadoop.|org/apache/hadoop/fs/LeaseRecoverable).*"));
        }
    }

    @Test
    void aProgramThatExitsWithoutClosingLosesNothingAndEndsItsSession() {
        String directory = cluster.newDirectory();
        int before = cluster.status().getClients();

        // Without the local socket it needs TLS, and so both of Netty's renamed native libraries.
        Result run = cluster.shell()
                .with("TESTS", Project.root().resolve("native-test/target/test-classes"))
                .with("MAIN", Careless.class.getName())
                .with("TOP", directory)
                .run("""
                        { echo 'local-sockets = false'; cat "$VARVE_CONF"; } > "$DIR/$TOP.conf"
                        VARVE_CONF=$DIR/$TOP.conf java -XX:TieredStopAtLevel=1 -Xlog:library=info \\
                          -cp "$(varve classpath --hadoop):$TESTS" "$MAIN" "/$TOP"
                        """)
                .ok();

        assertThat(cluster.status().getClients()).isLessThanOrEqualTo(before);
        assertThat(run.text())
                .contains("libvarve_shaded_netty_tcnative", "libvarve_shaded_netty_transport_native_epoll");
        assertThat(cluster.shell().ok("cat \"$MNT\"/" + directory + "/open")).isEqualTo("left open\n");
    }
}
