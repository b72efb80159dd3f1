package io.varve.hadoop.fs;

import io.varve.protocol.config.Config;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.URI;
import java.net.UnknownHostException;
import java.util.Collection;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockStoragePolicySpi;
import org.apache.hadoop.fs.CommonPathCapabilities;
import org.apache.hadoop.fs.ContentSummary;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FsStatus;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.MultipartUploaderBuilder;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.fs.QuotaUsage;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.hdfs.DFSOpsCountStatistics;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.SnapshotDiffReport;
import org.jspecify.annotations.Nullable;

/**
 * {@code hdfs://} under the Hadoop home: this cluster for a {@linkplain HdfsAuthorities listed authority}, and for any
 * other the HDFS that it names.
 *
 * <p>It extends HDFS's own class because HBase, Hive and others cast whatever has that scheme. What is not overridden
 * here reaches Varve through {@link VarveDfsClient}, so no call for a listed authority can go to a NameNode.
 */
public final class HdfsPaths extends DistributedFileSystem {
    /** HDFS's class refuses a name with a colon, so one passes through it as a NUL, which no name holds. */
    static final char COLON = '\0';

    /** Null for an authority that is not listed. */
    @Nullable
    VarveFileSystem varve;

    @Override
    @SuppressWarnings("deprecation")
    public void initialize(URI uri, Configuration conf) throws IOException {
        Config config = Cluster.configuration(null, conf);
        if (!new HdfsAuthorities(config, conf).includes(uri)) {
            initializeHdfs(uri, conf, config);
            return;
        }
        setConf(conf);
        VarveFileSystem own = new VarveFileSystem();
        own.initialize(uri, conf);
        // Varve's side does all the counting, under this scheme, where jobs look for it.
        own.countIn(getStatistics(HdfsAuthorities.SCHEME, HdfsPaths.class));
        statistics = new Statistics(HdfsAuthorities.SCHEME);
        setInherited("storageStatistics", new DFSOpsCountStatistics());
        setInherited("dfs", new VarveDfsClient(own));
        varve = own;
    }

    @Override
    public URI getUri() {
        return varve == null ? super.getUri() : varve.getUri();
    }

    @Override
    public Path makeQualified(Path path) {
        return varve == null ? super.makeQualified(path) : varve.makeQualified(path);
    }

    @Override
    protected void checkPath(Path path) {
        if (varve == null) {
            super.checkPath(path);
        } else {
            varve.checkPath(path);
        }
    }

    @Override
    protected Path fixRelativePart(Path path) {
        Path absolute = super.fixRelativePart(path);
        URI uri = absolute.toUri();
        if (uri.getPath().indexOf(COLON) >= 0) {
            throw new IllegalArgumentException("A name cannot hold a NUL.");
        }
        return varve == null || uri.getPath().indexOf(':') < 0
                ? absolute
                : new Path(uri.getScheme(), uri.getAuthority(), uri.getPath().replace(':', COLON));
    }

    /** The inherited method looks the host up. */
    @Override
    protected URI canonicalizeUri(URI uri) {
        return varve == null ? super.canonicalizeUri(uri) : uri;
    }

    @Override
    public Path getHomeDirectory() {
        return varve == null ? super.getHomeDirectory() : varve.getHomeDirectory();
    }

    @Override
    public Path getWorkingDirectory() {
        return varve == null ? super.getWorkingDirectory() : varve.getWorkingDirectory();
    }

    @Override
    public void setWorkingDirectory(Path directory) {
        if (varve == null) {
            super.setWorkingDirectory(directory);
        } else {
            varve.setWorkingDirectory(directory);
        }
    }

    @Override
    public @Nullable String getCanonicalServiceName() {
        return varve == null ? super.getCanonicalServiceName() : varve.getCanonicalServiceName();
    }

    @Override
    public boolean supportsSymlinks() {
        return varve == null ? super.supportsSymlinks() : varve.supportsSymlinks();
    }

    @Override
    public Path getTrashRoot(Path path) {
        return varve == null ? super.getTrashRoot(path) : varve.getTrashRoot(path);
    }

    @Override
    public Collection<FileStatus> getTrashRoots(boolean allUsers) {
        return varve == null ? super.getTrashRoots(allUsers) : varve.getTrashRoots(allUsers);
    }

    @Override
    @SuppressWarnings("deprecation")
    public long getDefaultBlockSize() {
        return varve == null ? super.getDefaultBlockSize() : varve.getDefaultBlockSize();
    }

    @Override
    @SuppressWarnings("deprecation")
    public short getDefaultReplication() {
        return varve == null ? super.getDefaultReplication() : varve.getDefaultReplication();
    }

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
        return varve == null ? super.getFileStatus(path) : varve.getFileStatus(path);
    }

    @Override
    public FileStatus getFileLinkStatus(Path path) throws IOException {
        return varve == null ? super.getFileLinkStatus(path) : varve.getFileLinkStatus(path);
    }

    @Override
    public FileStatus[] listStatus(Path path) throws IOException {
        return varve == null ? super.listStatus(path) : varve.listStatus(path);
    }

    @Override
    public RemoteIterator<FileStatus> listStatusIterator(Path path) throws IOException {
        return varve == null ? super.listStatusIterator(path) : varve.listStatusIterator(path);
    }

    @Override
    protected RemoteIterator<LocatedFileStatus> listLocatedStatus(Path path, PathFilter filter) throws IOException {
        return varve == null ? super.listLocatedStatus(path, filter) : varve.listLocatedStatus(path, filter);
    }

    @Override
    public FileStatus @Nullable [] globStatus(Path pattern) throws IOException {
        return varve == null ? super.globStatus(pattern) : varve.globStatus(pattern);
    }

    @Override
    public FileStatus @Nullable [] globStatus(Path pattern, PathFilter filter) throws IOException {
        return varve == null ? super.globStatus(pattern, filter) : varve.globStatus(pattern, filter);
    }

    @Override
    public FSDataInputStream open(Path path, int bufferSize) throws IOException {
        return varve == null ? super.open(path, bufferSize) : varve.open(path, bufferSize);
    }

    @Override
    public void copyFromLocalFile(boolean deleteSource, boolean overwrite, Path source, Path target)
            throws IOException {
        if (varve == null) {
            super.copyFromLocalFile(deleteSource, overwrite, source, target);
        } else {
            varve.copyFromLocalFile(deleteSource, overwrite, source, target);
        }
    }

    /** HDFS answers with a bare path. */
    @Override
    public Path createSnapshot(Path path, @Nullable String name) throws IOException {
        return varve == null
                ? super.createSnapshot(path, name)
                : Path.getPathWithoutSchemeAndAuthority(varve.createSnapshot(path, name));
    }

    @Override
    public FileChecksum getFileChecksum(Path path) throws IOException {
        return varve == null ? super.getFileChecksum(path) : varve.getFileChecksum(path);
    }

    @Override
    public FileChecksum getFileChecksum(Path path, long length) throws IOException {
        return varve == null ? super.getFileChecksum(path, length) : varve.getFileChecksum(path, length);
    }

    @Override
    public boolean recoverLease(Path path) throws IOException {
        return varve == null ? super.recoverLease(path) : varve.recoverLease(path);
    }

    @Override
    public ContentSummary getContentSummary(Path path) throws IOException {
        return varve == null ? super.getContentSummary(path) : varve.getContentSummary(path);
    }

    @Override
    public QuotaUsage getQuotaUsage(Path path) throws IOException {
        return varve == null ? super.getQuotaUsage(path) : varve.getQuotaUsage(path);
    }

    @Override
    public void setQuota(Path path, long names, long bytes) throws IOException {
        if (varve == null) {
            super.setQuota(path, names, bytes);
        } else {
            varve.setQuota(path, names, bytes);
        }
    }

    @Override
    public FsStatus getStatus(@Nullable Path path) throws IOException {
        return varve == null ? super.getStatus(path) : varve.getStatus(path);
    }

    @Override
    public BlockStoragePolicySpi getStoragePolicy(Path path) throws IOException {
        return varve == null ? super.getStoragePolicy(path) : varve.getStoragePolicy(path);
    }

    @Override
    public SnapshotDiffReport getSnapshotDiffReport(Path path, String from, String to) throws IOException {
        return varve == null
                ? super.getSnapshotDiffReport(path, from, to)
                : varve.getSnapshotDiffReport(path, from, to);
    }

    @Override
    public MultipartUploaderBuilder<?, ?> createMultipartUploader(Path path) throws IOException {
        return varve == null ? super.createMultipartUploader(path) : varve.createMultipartUploader(path);
    }

    /** The inherited method can make a path handle only from a NameNode's status. */
    @Override
    public boolean hasPathCapability(Path path, String capability) throws IOException {
        return varve == null
                ? super.hasPathCapability(path, capability)
                : varve.hasPathCapability(path, capability)
                        && !capability.equalsIgnoreCase(CommonPathCapabilities.FS_PATHHANDLES);
    }

    private void initializeHdfs(URI uri, Configuration conf, Config config) throws IOException {
        try {
            super.initialize(uri, conf);
        } catch (IllegalArgumentException e) {
            if (!(e.getCause() instanceof UnknownHostException)) {
                throw e;
            }
            throw new UnknownHostException(
                    "hdfs://%s names no known host; if it means this cluster, add it to hdfs-authorities in %s."
                            .formatted(uri.getAuthority(), config.file()));
        }
    }

    /** The inherited initialize would set these, but it also looks up the NameNode, which may be long gone. */
    private void setInherited(String name, Object value) throws IOException {
        try {
            Field field = DistributedFileSystem.class.getDeclaredField(name);
            field.setAccessible(true);
            field.set(this, value);
        } catch (ReflectiveOperationException e) {
            throw new IOException("hdfs:// paths cannot mean Varve in this version of Hadoop; use varve:///.", e);
        }
    }
}
