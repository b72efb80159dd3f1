package io.varve.hadoop.fs;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;

/** The authorities with which an {@code hdfs://} URI means this cluster: varve.conf's {@code hdfs-authorities}. */
public final class HdfsAuthorities {
    static final String SCHEME = "hdfs";

    /** In a job's settings and its tasks' system properties, it takes the place of varve.conf's list. */
    private static final String KEY = "fs.varve.hdfs-authorities";
    /** The home's core-site.xml and varve-task.xml take the default file system from this system property. */
    private static final String DEFAULT_FS = "fs.varve.default";

    private static final String VARVE = "varve:///";

    private static final String DEFAULT_PORT = ":8020";

    private final List<String> listed;
    private final Configuration conf;

    HdfsAuthorities(Config config, Configuration conf) throws FsException {
        String given = conf.get(KEY, System.getProperty(KEY));
        // The default stays on Varve even if a command then names another varve.conf, with another list.
        listed = given == null
                ? Stream.concat(
                                config.get(Setting.HDFS_AUTHORITIES).stream(),
                                Stream.ofNullable(System.getProperty(DEFAULT_FS))
                                        .map(uri -> URI.create(uri).getAuthority())
                                        .filter(Objects::nonNull))
                        .distinct()
                        .toList()
                : config.with(Setting.HDFS_AUTHORITIES, given).get(Setting.HDFS_AUTHORITIES);
        this.conf = conf;
    }

    /** By name, since a program that uses only varve:// may lack HDFS's classes. */
    static boolean areInUse(Configuration conf) {
        return conf.getTrimmed("fs.hdfs.impl", "").equals(HdfsAuthorities.class.getPackageName() + ".HdfsPaths");
    }

    /** Has paths that name no file system spelt as they were in HDFS, with the first authority. */
    public static void makeFirstTheDefault(Config config) throws FsException {
        config.get(Setting.HDFS_AUTHORITIES).stream()
                .findFirst()
                .ifPresent(first -> System.getProperties().putIfAbsent(DEFAULT_FS, SCHEME + "://" + first));
    }

    /**
     * Writes the file through which the home's core-site.xml gives its default file system with no variable in it. The
     * value comes from core-site.xml, since a site may have changed it in a copy.
     */
    public static void writeDefaultTo(Path onClassPath) throws IOException {
        Configuration site = new Configuration(false);
        site.addResource("core-site.xml");
        Configuration literal = new Configuration(false);
        Optional.ofNullable(site.get(FileSystem.FS_DEFAULT_NAME_KEY))
                .ifPresent(uri -> literal.set(FileSystem.FS_DEFAULT_NAME_KEY, uri));
        try (OutputStream out = Files.newOutputStream(onClassPath.resolve("varve-default-fs.xml"))) {
            literal.writeXml(out);
        }
    }

    /**
     * Writes what paths mean here into a job, since a compute host's varve.conf may list other authorities or none,
     * and its tasks have no site files. Returns false if there was nothing to write.
     */
    public static boolean recordIn(Configuration job) throws IOException {
        List<String> listed = new HdfsAuthorities(Cluster.configuration(null, job), job).listed;
        String siteDefault = FileSystem.getDefaultUri(new Configuration()).toString();
        if (listed.isEmpty() && siteDefault.equals(VARVE)) {
            return false;
        }
        job.set(DEFAULT_FS, siteDefault);
        job.set(KEY, String.join(",", listed));
        job.set(FileSystem.FS_DEFAULT_NAME_KEY, FileSystem.getDefaultUri(job).toString());
        return true;
    }

    /** Has this whole JVM follow a job, including code that makes a Configuration of its own. */
    public static void adoptFrom(Configuration job) {
        System.setProperty(KEY, job.get(KEY, ""));
        System.setProperty(DEFAULT_FS, job.get(DEFAULT_FS, VARVE));
        Configuration.addDefaultResource("varve-task.xml");
    }

    /** {@code hdfs:///} is the default file system if that is an HDFS, and otherwise this cluster. */
    boolean includes(URI uri) {
        if (!SCHEME.equalsIgnoreCase(uri.getScheme())) {
            return false;
        }
        URI named = uri.getAuthority() != null ? uri : FileSystem.getDefaultUri(conf);
        return !SCHEME.equalsIgnoreCase(named.getScheme())
                || named.getAuthority() == null
                || listed.stream().map(HdfsAuthorities::canonical).anyMatch(canonical(named.getAuthority())::equals);
    }

    private static String canonical(String authority) {
        String host = authority.substring(authority.indexOf('@') + 1).toLowerCase(Locale.ROOT);
        return host.matches(".*:[0-9]+") ? host : host + DEFAULT_PORT;
    }
}
