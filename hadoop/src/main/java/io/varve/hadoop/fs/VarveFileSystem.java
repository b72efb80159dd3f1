package io.varve.hadoop.fs;

import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFs;
import io.varve.client.hdfs.Concat;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.PutOptions;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.CommonPathCapabilities;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsServerDefaults;
import org.apache.hadoop.fs.LeaseRecoverable;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.MultipartUploaderBuilder;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.fs.PathHandle;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.fs.impl.FileSystemMultipartUploaderBuilder;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Progressable;
import org.jspecify.annotations.Nullable;

/**
 * {@code varve://} as a Hadoop file system, with HDFS's behaviour wherever Hadoop leaves a choice.
 *
 * <p>It is built against the newest Hadoop but must also load in 3.3, so its only newer supertype is {@link
 * LeaseRecoverable}, of which the jar has a copy.
 */
public final class VarveFileSystem extends MetadataFileSystem implements LeaseRecoverable {
    /** If false, listings omit symlinks, so that a recursive change cannot leave its tree. */
    public static final String LIST_SYMLINKS = "fs.varve.list-symlinks";

    static final String SCHEME = "varve";

    private static final URI ROOT = URI.create(SCHEME + ":///");
    private static final String REPLICATION = "dfs.replication";

    private static final Set<String> CAPABILITIES = Set.of(
            CommonPathCapabilities.FS_ACLS,
            CommonPathCapabilities.FS_APPEND,
            CommonPathCapabilities.FS_CHECKSUMS,
            CommonPathCapabilities.FS_CONCAT,
            CommonPathCapabilities.FS_MULTIPART_UPLOADER,
            CommonPathCapabilities.FS_PATHHANDLES,
            CommonPathCapabilities.FS_PERMISSIONS,
            CommonPathCapabilities.FS_SNAPSHOTS,
            CommonPathCapabilities.FS_STORAGEPOLICY,
            CommonPathCapabilities.FS_TRUNCATE,
            CommonPathCapabilities.FS_XATTRS,
            CommonPathCapabilities.LEASE_RECOVERABLE);

    static {
        // Hadoop finds a FileSystem as a service, but an AbstractFileSystem only through a setting.
        Configuration.addDefaultResource("varve-default.xml");
        // Only if DistCp is on this jar's class path, since these settings name a class that extends one of DistCp's.
        if (VarveFileSystem.class.getResource("/org/apache/hadoop/tools/DistCpContext.class") != null) {
            Configuration.addDefaultResource("varve-distcp.xml");
        }
        // It is in the Hadoop home's configuration folder, and applies even if the site's core-site.xml comes first.
        if (VarveFileSystem.class.getResource("/varve-home.xml") != null) {
            Configuration.addDefaultResource("varve-home.xml");
        }
    }

    private @Nullable Cluster cluster;
    private Path home = new Path("/");
    private volatile Path workingDirectory = home;
    private short defaultReplication;
    private boolean replicationIsChosen;

    /** The Varve file system that this one is or stands for, or null if it is another kind. */
    public static @Nullable VarveFileSystem behind(FileSystem fs) {
        return fs instanceof VarveFileSystem own ? own : fs instanceof HdfsPaths hdfs ? hdfs.varve : null;
    }

    @Override
    public void initialize(URI uri, Configuration conf) throws IOException {
        // Hadoop names a class's statistics after the first scheme that it sees.
        super.initialize(ROOT, conf);
        setConf(conf);
        UserGroupInformation user = UserGroupInformation.getCurrentUser();
        cluster = new Cluster(uri, conf, user);
        String[] sources = conf.getPropertySources(REPLICATION);
        replicationIsChosen = sources != null && !sources[sources.length - 1].endsWith("hdfs-default.xml");
        defaultReplication = (short) (replicationIsChosen ? conf.getInt(REPLICATION, 0) : cluster.defaultReplication());
        home = cluster.qualified(ClusterPath.of("/user").child(cluster.nameOf(user)));
        workingDirectory = home;
    }

    @Override
    Cluster cluster() {
        return Objects.requireNonNull(cluster, "The file system has not been initialized.");
    }

    @Override
    public String getScheme() {
        return SCHEME;
    }

    @Override
    public URI getUri() {
        return cluster().uri();
    }

    /** Whether it is the cluster that {@code varve:///} means, however its URI is written. */
    public static boolean isConfiguredCluster(FileSystem fs) {
        VarveFileSystem varve = behind(fs);
        return varve != null && varve.cluster().isConfiguredAs(ROOT);
    }

    /** Whether both this file system and the path, with its scheme, are of that cluster. */
    public boolean isInConfiguredCluster(Path path) {
        return cluster().isConfiguredAs(path.toUri());
    }

    void countIn(Statistics shared) {
        statistics = shared;
    }

    /** Takes any way to write this cluster, so that a program can mix old paths and new ones. */
    @Override
    protected void checkPath(Path path) {
        if (!cluster().isConfiguredAs(path.toUri())) {
            super.checkPath(path);
        }
    }

    /** The inherited method would give a path of the other scheme this file system's authority. */
    @Override
    public Path makeQualified(Path path) {
        Path qualified = super.makeQualified(path);
        String scheme = path.toUri().getScheme();
        return scheme == null || scheme.equalsIgnoreCase(getUri().getScheme()) ? qualified : path;
    }

    /** There are no delegation tokens. */
    @Override
    public @Nullable String getCanonicalServiceName() {
        return null;
    }

    @Override
    public boolean hasPathCapability(Path path, String capability) throws IOException {
        return super.hasPathCapability(path, capability) || CAPABILITIES.contains(capability.toLowerCase(Locale.ROOT));
    }

    @Override
    public Path getHomeDirectory() {
        return home;
    }

    @Override
    public Path getWorkingDirectory() {
        return workingDirectory;
    }

    @Override
    public void setWorkingDirectory(Path directory) {
        workingDirectory = makeQualified(directory);
    }

    @Override
    @SuppressWarnings("deprecation")
    public long getDefaultBlockSize() {
        try {
            return cluster().blockSize();
        } catch (IOException e) {
            // This method cannot throw. The caller's next call to the cluster will fail and report the error.
            return super.getDefaultBlockSize();
        }
    }

    @Override
    @SuppressWarnings("deprecation")
    public short getDefaultReplication() {
        return defaultReplication;
    }

    /** Hadoop's shell reads the trash interval from here. */
    @Override
    public FsServerDefaults getServerDefaults(Path path) throws IOException {
        FsServerDefaults plain = super.getServerDefaults(path);
        return new FsServerDefaults(
                plain.getBlockSize(),
                plain.getBytesPerChecksum(),
                plain.getWritePacketSize(),
                plain.getReplication(),
                plain.getFileBufferSize(),
                false,
                cluster().trashKeep().plusMinutes(1).minusMillis(1).toMinutes(),
                plain.getChecksumType());
    }

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
        return ask(path, (files, at) -> status(files.fs(), spelling(path).apply(at), Lookups.existing(files, at)));
    }

    @Override
    public FileStatus[] listStatus(Path path) throws IOException {
        List<FileStatus> all = new ArrayList<>();
        for (RemoteIterator<FileStatus> listing = listStatusIterator(path); listing.hasNext(); ) {
            all.add(listing.next());
        }
        return all.toArray(FileStatus[]::new);
    }

    @Override
    public RemoteIterator<FileStatus> listStatusIterator(Path path) throws IOException {
        statistics.incrementReadOps(1);
        return new Listing<>(cluster(), inCluster(path), spelling(path), listsSymlinks(), any -> true, this::status);
    }

    @Override
    protected RemoteIterator<LocatedFileStatus> listLocatedStatus(Path path, PathFilter filter) throws IOException {
        statistics.incrementReadOps(1);
        return new Listing<>(
                cluster(),
                inCluster(path),
                spelling(path),
                listsSymlinks(),
                filter,
                (fs, at, stat) -> BlockLocations.located(fs, status(fs, at, stat), stat));
    }

    @Override
    public BlockLocation @Nullable [] getFileBlockLocations(@Nullable FileStatus file, long start, long length)
            throws IOException {
        return file == null ? null : getFileBlockLocations(file.getPath(), start, length);
    }

    @Override
    public BlockLocation[] getFileBlockLocations(Path path, long start, long length) throws IOException {
        return ask(path, (files, at) -> {
            Stat stat = Lookups.existing(files, at);
            return BlockLocations.locate(
                    files.fs(), stat, BlockLocations.blockSize(stat, cluster().blockSize()), start, length);
        });
    }

    @Override
    public FileChecksum getFileChecksum(Path path, long length) throws IOException {
        return ask(
                path,
                (files, at) -> FileChecksums.of(files, at, length, cluster().blockSize(), getConf()));
    }

    @Override
    public FSDataInputStream open(Path path, int bufferSize) throws IOException {
        return ask(
                path,
                (files, at) ->
                        reading(at, files.fs().open(Lookups.file(files, at).handle(), Access.READ)));
    }

    @Override
    public FSDataInputStream open(PathHandle handle, int bufferSize) throws IOException {
        FileReference reference = FileReference.decode(handle);
        return cluster().call(reference.path(), files -> reading(reference.path(), reference.open(files)));
    }

    @Override
    protected PathHandle createPathHandle(FileStatus status, Options.HandleOpt... options) {
        Stat stat = status instanceof VarveFileStatus own ? own.stat() : null;
        if (stat == null) {
            throw new IllegalArgumentException("A path handle needs a status from getFileStatus or listStatus.");
        }
        return FileReference.to(inCluster(status.getPath()), stat, options).encode();
    }

    @Override
    public FSDataOutputStream create(
            Path path,
            @Nullable FsPermission permission,
            boolean overwrite,
            int bufferSize,
            short replication,
            long blockSize,
            @Nullable Progressable progress)
            throws IOException {
        EnumSet<CreateFlag> flags =
                overwrite ? EnumSet.of(CreateFlag.CREATE, CreateFlag.OVERWRITE) : EnumSet.of(CreateFlag.CREATE);
        return createFile(path, masked(permission, FsPermission.getFileDefault()), flags, true, replication);
    }

    @Override
    public FSDataOutputStream create(
            Path path,
            @Nullable FsPermission permission,
            EnumSet<CreateFlag> flags,
            int bufferSize,
            short replication,
            long blockSize,
            @Nullable Progressable progress,
            Options.@Nullable ChecksumOpt checksum)
            throws IOException {
        return createFile(path, masked(permission, FsPermission.getFileDefault()), flags, true, replication);
    }

    @Override
    public FSDataOutputStream createNonRecursive(
            Path path,
            @Nullable FsPermission permission,
            EnumSet<CreateFlag> flags,
            int bufferSize,
            short replication,
            long blockSize,
            @Nullable Progressable progress)
            throws IOException {
        EnumSet<CreateFlag> creating = EnumSet.of(CreateFlag.CREATE);
        creating.addAll(flags);
        return createFile(path, masked(permission, FsPermission.getFileDefault()), creating, false, replication);
    }

    /** For FileContext, which has applied its own umask. */
    @Override
    @SuppressWarnings("deprecation")
    protected FSDataOutputStream primitiveCreate(
            Path path,
            FsPermission permission,
            EnumSet<CreateFlag> flags,
            int bufferSize,
            short replication,
            long blockSize,
            @Nullable Progressable progress,
            Options.@Nullable ChecksumOpt checksum)
            throws IOException {
        CreateFlag.validate(path, exists(path), flags);
        return createFile(path, Creation.Mode.of(permission, 0), flags, true, replication);
    }

    @Override
    public void copyFromLocalFile(boolean deleteSource, boolean overwrite, Path source, Path destination)
            throws IOException {
        List<IOException> failures = copyFromLocal(List.of(source), destination, deleteSource, overwrite);
        if (!failures.isEmpty()) {
            throw failures.get(0);
        }
    }

    @Override
    public void copyFromLocalFile(boolean deleteSources, boolean overwrite, Path[] sources, Path destination)
            throws IOException {
        if (sources.length == 1) {
            copyFromLocalFile(deleteSources, overwrite, sources[0], destination);
        } else if (!ask(destination, Lookups::isDirectory)) {
            // Refused, in Hadoop's words.
            super.copyFromLocalFile(deleteSources, overwrite, sources, destination);
        } else {
            List<IOException> failures = copyFromLocal(List.of(sources), destination, deleteSources, overwrite);
            if (!failures.isEmpty()) {
                throw new IOException(
                        failures.stream().map(IOException::getMessage).collect(Collectors.joining("\n")));
            }
        }
    }

    @Override
    public FSDataOutputStream append(Path path, int bufferSize, @Nullable Progressable progress) throws IOException {
        return perform(path, (files, at) -> writing(at, FileOperations.openToAppend(files, at), true));
    }

    /**
     * Always returns true: only committed bytes are part of a file, so there is no last block to recover, as there is
     * in HDFS.
     */
    @Override
    public boolean recoverLease(Path path) throws IOException {
        change(
                path,
                (files, at) -> files.fs().recoverLease(Lookups.file(files, at).handle()));
        return true;
    }

    @Override
    public boolean isFileClosed(Path path) throws IOException {
        return perform(
                path,
                (files, at) ->
                        !files.fs().isBeingWritten(Lookups.file(files, at).handle()));
    }

    @Override
    public boolean truncate(Path path, long length) throws IOException {
        change(path, (files, at) -> FileOperations.truncate(files, at, length));
        return true;
    }

    @Override
    public void concat(Path target, Path[] sources) throws IOException {
        List<ClusterPath> parts = Arrays.stream(sources).map(this::inCluster).toList();
        change(target, (files, at) -> Concat.run(files, at, parts, part -> Lookups.file(files, part)));
    }

    @Override
    public MultipartUploaderBuilder<?, ?> createMultipartUploader(Path path) {
        return new FileSystemMultipartUploaderBuilder(this, path);
    }

    @Override
    public boolean mkdirs(Path path, @Nullable FsPermission permission) throws IOException {
        change(
                path,
                (files, at) -> new Creation(files, masked(permission, FsPermission.getDirDefault())).directories(at));
        return true;
    }

    @Override
    @SuppressWarnings("deprecation")
    protected boolean primitiveMkdir(Path path, FsPermission permission) throws IOException {
        change(path, (files, at) -> new Creation(files, Creation.Mode.of(permission, 0)).directories(at));
        return true;
    }

    @Override
    public boolean rename(Path from, Path to) throws IOException {
        return perform(from, (files, at) -> Renaming.move(files, at, inCluster(to)));
    }

    @Override
    @SuppressWarnings("deprecation")
    public void rename(Path from, Path to, Options.Rename... options) throws IOException {
        boolean overwrite = Arrays.asList(options).contains(Options.Rename.OVERWRITE);
        change(from, (files, at) -> Renaming.rename(files, at, inCluster(to), overwrite));
    }

    @Override
    public boolean delete(Path path, boolean recursive) throws IOException {
        return perform(path, (files, at) -> new Deletion(files, cluster().caller()).delete(at, recursive));
    }

    /** Nothing to do: there are no stale reads from observers, as there can be in HDFS. */
    @Override
    public void msync() {}

    @Override
    public void close() throws IOException {
        try {
            super.close();
        } finally {
            if (cluster != null) {
                cluster.close();
            }
        }
    }

    private FSDataOutputStream createFile(
            Path path, Creation.Mode mode, Set<CreateFlag> flags, boolean withParents, short replication)
            throws IOException {
        if (flags.contains(CreateFlag.APPEND) && (!flags.contains(CreateFlag.CREATE) || exists(path))) {
            return append(path);
        }
        int copies = copies(replication);
        boolean overwrite = flags.contains(CreateFlag.OVERWRITE);
        return perform(
                path,
                (files, at) -> writing(
                        at,
                        new Creation(files, mode)
                                .file(
                                        at,
                                        withParents,
                                        overwrite,
                                        copies,
                                        cluster().caller()),
                        false));
    }

    /** Zero for the directory's setting, which applies if the program chose none, and so Hadoop passed the default. */
    private int copies(short replication) throws IOException {
        if (replication < 1) {
            throw new IOException("A file needs at least one copy, not " + replication + ".");
        }
        return replication == defaultReplication && !replicationIsChosen
                ? 0
                : Math.min(replication, Limits.REPLICATION);
    }

    private List<IOException> copyFromLocal(
            List<Path> sources, Path destination, boolean deleteSources, boolean overwrite) throws IOException {
        Creation.Mode mode = masked(null, FsPermission.getFileDefault());
        PutOptions options = PutOptions.newBuilder()
                .setPermissions(mode.permissions())
                .setUmask(mode.umask())
                .setReplace(overwrite)
                .setReplication(copies(defaultReplication))
                .build();
        try (LocalCopies copies = new LocalCopies(this, options, statistics::incrementBytesWritten)) {
            return copies.copy(sources, destination, deleteSources);
        }
    }

    private boolean listsSymlinks() {
        return getConf().getBoolean(LIST_SYMLINKS, true);
    }

    private Creation.Mode masked(@Nullable FsPermission given, FsPermission fallback) {
        return Creation.Mode.of(
                given == null ? fallback : given,
                FsPermission.getUMask(getConf()).toShort());
    }

    private FileStatus status(VarveFs fs, Path path, Stat stat) throws IOException {
        return VarveFileStatus.of(cluster(), fs, path, stat);
    }

    private FSDataInputStream reading(ClusterPath path, VarveFile file) {
        return new FSDataInputStream(cluster().track(new VarveInputStream(cluster(), path, file, statistics)));
    }

    private FSDataOutputStream writing(ClusterPath path, VarveFile file, boolean appending) {
        return new FSDataOutputStream(
                cluster().track(new VarveOutputStream(cluster(), path, file, appending)),
                statistics,
                file.statAtOpen().size());
    }
}
