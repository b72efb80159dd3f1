package io.varve.hadoop.task;

import io.varve.compute.job.NonRetryableException;
import io.varve.hadoop.fs.VarveFileSystem;
import io.varve.hadoop.job.ClassPath;
import io.varve.hadoop.s3.S3Defaults;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.task.JobContextImpl;
import org.apache.hadoop.util.StringUtils;
import org.jspecify.annotations.Nullable;

/** The tasks' working folder as YARN lays it out: the job's jar, and a link to each entry of its distributed cache. */
final class TaskFiles {
    private static final Path WORK = Path.of("").toAbsolutePath();
    private static final Path TEMPORARY = WORK.resolve("tmp");
    private static final Path CACHE = WORK.resolve(".varve/cache");

    private final JobConf conf;
    private final boolean asSubmitted;
    private final ClassPath classPath = new ClassPath();
    private final VarveFileSystem varve = new VarveFileSystem();
    private final Set<Path> given;
    private int copies;

    /**
     * Downloads the files, and sets their local paths in the configuration.
     *
     * @param asSubmitted whether they must be unchanged since submission. It is false for a job's commit, since its
     * reduces may have rewritten a cached file for the next job
     */
    TaskFiles(JobConf conf, boolean asSubmitted) throws IOException {
        this.asSubmitted = asSubmitted;
        this.conf = conf;
        conf.set(MRConfig.LOCAL_DIR, TEMPORARY.toString());
        conf.set(MRJobConfig.JOB_LOCAL_DIR, TEMPORARY.toString());
        conf.set(S3Defaults.BUFFER_FOLDER, TEMPORARY.toString());
        varve.initialize(URI.create("varve:///"), conf);
        if (conf.getJar() != null) {
            // Hadoop names a jar that it has staged without a scheme.
            org.apache.hadoop.fs.Path jar = new org.apache.hadoop.fs.Path(conf.getJar())
                    .makeQualified(varve.getUri(), varve.getWorkingDirectory());
            Path local = download(fileSystemOf(jar).getFileStatus(jar));
            Pattern pattern = conf.getJarUnpackPattern();
            classPath.addJobJar(local, local.resolveSibling("."), pattern);
            link("job.jar", local.resolveSibling("."));
        }
        fetchAll(
                JobContextImpl.getCacheFiles(conf),
                JobContextImpl.getFileTimestamps(conf),
                JobContextImpl.getFileClassPaths(conf),
                MRJobConfig.CACHE_LOCALFILES);
        fetchAll(
                JobContextImpl.getCacheArchives(conf),
                JobContextImpl.getArchiveTimestamps(conf),
                JobContextImpl.getArchiveClassPaths(conf),
                MRJobConfig.CACHE_LOCALARCHIVES);
        varve.close();
        classPath.add(WORK);
        classPath.addJarsIn(WORK);
        given = entries();
    }

    ClassPath classPath() {
        return classPath;
    }

    /** Deletes the files that a task created. Returns whether the folder is back in its initial state. */
    boolean restore() throws IOException {
        entries().stream()
                .filter(entry -> !given.contains(entry))
                .forEach(entry -> FileUtil.fullyDelete(entry.toFile()));
        return FileUtil.fullyDeleteContents(TEMPORARY.toFile()) && entries().equals(given);
    }

    private void fetchAll(
            URI @Nullable [] uris,
            long @Nullable [] timestamps,
            org.apache.hadoop.fs.Path @Nullable [] onClassPath,
            String localKey)
            throws IOException {
        if (uris == null) {
            return;
        }
        Set<String> classes = onClassPath == null
                ? Set.of()
                : Arrays.stream(onClassPath).map(path -> path.toUri().getPath()).collect(Collectors.toSet());
        List<String> links = new ArrayList<>();
        for (int i = 0; i < uris.length; i++) {
            URI uri = uris[i];
            boolean wildcard = uri.getPath().endsWith("/*");
            for (FileStatus remote : find(uri, wildcard, timestamps == null ? 0 : timestamps[i])) {
                Path local = download(remote);
                if (localKey.equals(MRJobConfig.CACHE_LOCALARCHIVES) && remote.isFile()) {
                    local = unpack(local);
                }
                String name =
                        uri.getFragment() == null || wildcard ? remote.getPath().getName() : uri.getFragment();
                links.add(StringUtils.escapeString(link(name, local).toString()));
                if (classes.contains(remote.getPath().toUri().getPath())) {
                    classPath.add(local);
                }
            }
        }
        conf.set(localKey, String.join(",", links));
    }

    /** Fails if a cached file has changed, since all of a job's tasks must see the same version. */
    private FileStatus[] find(URI uri, boolean wildcard, long timestamp) throws IOException {
        org.apache.hadoop.fs.Path path =
                new org.apache.hadoop.fs.Path(uri.getScheme(), uri.getAuthority(), uri.getPath());
        FileSystem fs = fileSystemOf(path);
        try {
            if (wildcard) {
                return fs.listStatus(path.getParent());
            }
            FileStatus status = fs.getFileStatus(path);
            if (!asSubmitted || timestamp == 0 || status.getModificationTime() == timestamp) {
                return new FileStatus[] {status};
            }
        } catch (FileNotFoundException e) {
            if (!asSubmitted) {
                return new FileStatus[0];
            }
            throw new NonRetryableException("The cached file " + path + " has gone since the job was submitted.");
        }
        throw new NonRetryableException("The cached file " + path + " has changed since the job was submitted.");
    }

    /** Any file system but Varve needs Hadoop's libraries, which otherwise wait until the job's jars have joined. */
    private FileSystem fileSystemOf(org.apache.hadoop.fs.Path path) throws IOException {
        if (varve.isInConfiguredCluster(
                path.makeQualified(FileSystem.getDefaultUri(conf), varve.getWorkingDirectory()))) {
            return varve;
        }
        ClassPath.joinLibraries();
        return path.getFileSystem(conf);
    }

    private Path download(FileStatus remote) throws IOException {
        Path folder = Files.createDirectories(CACHE.resolve(Integer.toString(copies++)));
        return copy(remote, folder);
    }

    private Path copy(FileStatus remote, Path folder) throws IOException {
        FileSystem fs = fileSystemOf(remote.getPath());
        Path local = folder.resolve(remote.getPath().getName());
        if (remote.isDirectory()) {
            Files.createDirectory(local);
            for (FileStatus child : fs.listStatus(remote.getPath())) {
                copy(child, local);
            }
            return local;
        }
        try (InputStream in = fs.open(remote.getPath())) {
            Files.copy(in, local);
        }
        return Files.setPosixFilePermissions(local, PosixFilePermissions.fromString("r-x------"));
    }

    /** As in Hadoop, the extension decides how to unpack it. A file with any other extension is left as it is. */
    private static Path unpack(Path archive) throws IOException {
        String name = String.valueOf(archive.getFileName()).toLowerCase(Locale.ROOT);
        Path folder = Path.of(archive + ".unpacked");
        if (name.matches("(?s).*\\.(zip|jar)")) {
            FileUtil.unZip(archive.toFile(), folder.toFile());
        } else if (name.matches("(?s).*\\.(tar|tgz|tar\\.gz)")) {
            try (InputStream in = Files.newInputStream(archive)) {
                FileUtil.unTar(in, folder.toFile(), name.endsWith("gz"));
            } catch (InterruptedException | java.util.concurrent.ExecutionException e) {
                throw new IOException(e);
            }
        } else {
            return archive;
        }
        Files.delete(archive);
        return folder;
    }

    /**
     * Links the file into the working folder, and returns its path. As on YARN, if two files have one name the first
     * gets the link.
     */
    private static Path link(String name, Path target) throws IOException {
        Path link = WORK.resolve(name).normalize();
        if (!link.startsWith(WORK) || Files.exists(link, LinkOption.NOFOLLOW_LINKS)) {
            System.err.println("A cached file gets no link, since its name is taken: " + name);
            return target;
        }
        Files.createDirectories(link.resolveSibling("."));
        return Files.createSymbolicLink(link, target.normalize());
    }

    private static Set<Path> entries() throws IOException {
        try (Stream<Path> entries = Files.list(WORK)) {
            return entries.collect(Collectors.toSet());
        }
    }
}
