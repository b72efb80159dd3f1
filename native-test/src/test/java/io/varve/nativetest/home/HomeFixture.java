package io.varve.nativetest.home;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;

/** A cluster in the deployed shape, with the Hadoop home's commands on the PATH. */
final class HomeFixture implements AutoCloseable {
    final LocalCluster cluster = LocalCluster.start("--meta-servers 3 --block-size 1M");
    /** Has {@code $AS_NOBODY}, to put before a command. Only its own varve.conf lists the authorities. */
    final Shell shell;

    HomeFixture() {
        Path launcher = Project.installWithHadoopInto(cluster.scratch().resolve("varve"));
        String home = cluster.shell().ok(launcher + " hadoop-home").strip();
        cluster.shell().ok("""
                sed '1i hdfs-authorities = nameservice1, hdfs://NameNode.invalid:8020/' "$VARVE_CONF" > "$DIR/local.conf"
                sed '1i local-sockets = false' "$DIR/local.conf" > "$DIR/remote.conf"
                """);
        shell = cluster.shell()
                .with("VARVE_CONF", cluster.dir().resolve("remote.conf"))
                .with("HADOOP_HOME", home)
                .with("PATH", home + "/bin:" + launcher.getParent() + ":" + System.getenv("PATH"))
                .with(
                        "AS_NOBODY",
                        "setpriv --reuid=nobody --regid=nogroup --clear-groups env VARVE_CONF="
                                + cluster.dir().resolve("local.conf"));
    }

    @Override
    public void close() {
        cluster.close();
    }
}
