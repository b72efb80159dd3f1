package io.varve.nativetest.hadoop;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Opens {@code varve:///} as a user does: by its URI alone, from the shaded jar. */
final class FileSystems {
    static final URI ROOT = URI.create("varve:///");
    /** Means the cluster with {@link #homeSettings}. */
    static final URI HDFS = URI.create("hdfs://old");

    private FileSystems() {}

    static Configuration settings(LocalCluster cluster) {
        Configuration conf = new Configuration();
        conf.set("fs.varve.conf", cluster.conf().toString());
        return conf;
    }

    static Configuration homeSettings(LocalCluster cluster) {
        Configuration conf = settings(cluster);
        conf.addResource(new Path(
                Project.root().resolve("hadoop/home/etc/hadoop/varve-home.xml").toUri()));
        conf.set("fs.varve.hdfs-authorities", "old, other:9000");
        return conf;
    }

    /** For the caller to close. */
    static FileSystem open(LocalCluster cluster) throws IOException {
        return FileSystem.newInstance(ROOT, settings(cluster));
    }
}
