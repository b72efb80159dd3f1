package io.varve.hadoop.fs;

import io.varve.client.model.Stat;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsServerDefaults;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.AclStatus;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DFSHedgedReadMetrics;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.client.HdfsClientConfigKeys;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;
import org.apache.hadoop.hdfs.protocol.BlockStoragePolicy;
import org.apache.hadoop.hdfs.protocol.ClientProtocol;
import org.apache.hadoop.hdfs.protocol.HdfsConstants;
import org.apache.hadoop.hdfs.protocol.HdfsFileStatus;
import org.apache.hadoop.util.Progressable;
import org.jspecify.annotations.Nullable;

/** HDFS's client class over a Varve file system. A call that would still reach the NameNode is refused by name. */
final class VarveDfsClient extends DFSClient {
    private final VarveFileSystem fs;

    VarveDfsClient(VarveFileSystem fs) throws IOException {
        super(null, absentNameNode(), ownSettings(), null);
        this.fs = fs;
    }

    @Override
    public DFSOutputStream create(
            String path,
            @Nullable FsPermission permission,
            EnumSet<CreateFlag> flags,
            boolean withParents,
            short replication,
            long blockSize,
            @Nullable Progressable progress,
            int bufferSize,
            Options.@Nullable ChecksumOpt checksum,
            InetSocketAddress @Nullable [] favoredNodes,
            @Nullable String codingPolicy,
            @Nullable String storagePolicy)
            throws IOException {
        FSDataOutputStream out = withParents
                ? fs.create(at(path), permission, flags, bufferSize, replication, blockSize, progress, checksum)
                : fs.createNonRecursive(at(path), permission, flags, bufferSize, replication, blockSize, progress);
        return new VarveDfsOutputStream(this, path, out, replication);
    }

    @Override
    public DFSOutputStream primitiveCreate(
            String path,
            FsPermission permission,
            EnumSet<CreateFlag> flags,
            boolean withParents,
            short replication,
            long blockSize,
            @Nullable Progressable progress,
            int bufferSize,
            Options.@Nullable ChecksumOpt checksum)
            throws IOException {
        FSDataOutputStream out =
                fs.primitiveCreate(at(path), permission, flags, bufferSize, replication, blockSize, progress, checksum);
        return new VarveDfsOutputStream(this, path, out, replication);
    }

    /** A create may have turned into an append, so the stream says where it starts. */
    @Override
    public HdfsDataOutputStream createWrappedOutputStream(
            DFSOutputStream out, FileSystem.@Nullable Statistics statistics) throws IOException {
        return createWrappedOutputStream(out, statistics, out.getInitialLen());
    }

    @Override
    public HdfsDataOutputStream append(
            String path,
            int bufferSize,
            EnumSet<CreateFlag> flags,
            @Nullable Progressable progress,
            FileSystem.@Nullable Statistics statistics)
            throws IOException {
        short replication = fs.getFileStatus(at(path)).getReplication();
        return createWrappedOutputStream(
                new VarveDfsOutputStream(this, path, fs.append(at(path)), replication), statistics);
    }

    @Override
    public HdfsDataOutputStream append(
            String path,
            int bufferSize,
            EnumSet<CreateFlag> flags,
            @Nullable Progressable progress,
            FileSystem.@Nullable Statistics statistics,
            InetSocketAddress @Nullable [] favoredNodes)
            throws IOException {
        return append(path, bufferSize, flags, progress, statistics);
    }

    @Override
    public boolean mkdirs(String path, @Nullable FsPermission permission, boolean withParents) throws IOException {
        if (!withParents && !at(path).isRoot()) {
            fs.getFileStatus(at(path).getParent());
        }
        return fs.mkdirs(at(path), permission);
    }

    @Override
    public boolean primitiveMkdir(String path, FsPermission permission) throws IOException {
        return fs.primitiveMkdir(at(path), permission);
    }

    @Override
    @SuppressWarnings("deprecation")
    public boolean rename(String from, String to) throws IOException {
        return fs.rename(at(from), at(to));
    }

    @Override
    public void rename(String from, String to, Options.Rename... options) throws IOException {
        fs.rename(at(from), at(to), options);
    }

    @Override
    public void concat(String target, String[] sources) throws IOException {
        fs.concat(at(target), Arrays.stream(sources).map(VarveDfsClient::at).toArray(Path[]::new));
    }

    @Override
    public boolean delete(String path, boolean recursive) throws IOException {
        return fs.delete(at(path), recursive);
    }

    @Override
    public boolean truncate(String path, long length) throws IOException {
        return fs.truncate(at(path), length);
    }

    @Override
    public boolean isFileClosed(String path) throws IOException {
        return fs.isFileClosed(at(path));
    }

    @Override
    public boolean setReplication(String path, short replication) throws IOException {
        return fs.setReplication(at(path), replication);
    }

    @Override
    public void setPermission(String path, FsPermission permission) throws IOException {
        fs.setPermission(at(path), permission);
    }

    @Override
    public void setOwner(String path, @Nullable String user, @Nullable String group) throws IOException {
        fs.setOwner(at(path), user, group);
    }

    @Override
    public void setTimes(String path, long mtime, long atime) throws IOException {
        fs.setTimes(at(path), mtime, atime);
    }

    @Override
    public void modifyAclEntries(String path, List<AclEntry> spec) throws IOException {
        fs.modifyAclEntries(at(path), spec);
    }

    @Override
    public void removeAclEntries(String path, List<AclEntry> spec) throws IOException {
        fs.removeAclEntries(at(path), spec);
    }

    @Override
    public void removeDefaultAcl(String path) throws IOException {
        fs.removeDefaultAcl(at(path));
    }

    @Override
    public void removeAcl(String path) throws IOException {
        fs.removeAcl(at(path));
    }

    @Override
    public void setAcl(String path, List<AclEntry> spec) throws IOException {
        fs.setAcl(at(path), spec);
    }

    @Override
    public AclStatus getAclStatus(String path) throws IOException {
        return fs.getAclStatus(at(path));
    }

    @Override
    public void setXAttr(String path, String name, byte[] value, EnumSet<XAttrSetFlag> flags) throws IOException {
        fs.setXAttr(at(path), name, value, flags);
    }

    @Override
    public byte[] getXAttr(String path, String name) throws IOException {
        return fs.getXAttr(at(path), name);
    }

    @Override
    public Map<String, byte[]> getXAttrs(String path) throws IOException {
        return fs.getXAttrs(at(path));
    }

    @Override
    public Map<String, byte[]> getXAttrs(String path, List<String> names) throws IOException {
        return fs.getXAttrs(at(path), names);
    }

    @Override
    public List<String> listXAttrs(String path) throws IOException {
        return fs.listXAttrs(at(path));
    }

    @Override
    public void removeXAttr(String path, String name) throws IOException {
        fs.removeXAttr(at(path), name);
    }

    @Override
    public void setStoragePolicy(String path, String name) throws IOException {
        fs.setStoragePolicy(at(path), name);
    }

    @Override
    public void unsetStoragePolicy(String path) throws IOException {
        fs.unsetStoragePolicy(at(path));
    }

    @Override
    public void satisfyStoragePolicy(String path) throws IOException {
        fs.satisfyStoragePolicy(at(path));
    }

    @Override
    public void renameSnapshot(String path, String oldName, String newName) throws IOException {
        fs.renameSnapshot(at(path), oldName, newName);
    }

    @Override
    public void deleteSnapshot(String path, String name) throws IOException {
        fs.deleteSnapshot(at(path), name);
    }

    @Override
    public void checkAccess(String path, FsAction wanted) throws IOException {
        fs.access(at(path), wanted);
    }

    @Override
    public BlockLocation[] getBlockLocations(String path, long start, long length) throws IOException {
        return fs.getFileBlockLocations(at(path), start, length);
    }

    /** Any directory can have snapshots. */
    @Override
    public void allowSnapshot(String path) throws IOException {
        fs.getFileStatus(at(path));
    }

    /** Hive asks this way for a file's id. */
    @Override
    public @Nullable HdfsFileStatus getFileInfo(String path) throws IOException {
        try {
            VarveFileStatus status = (VarveFileStatus) fs.getFileStatus(at(path));
            Stat stat = Objects.requireNonNull(status.stat());
            return new HdfsFileStatus.Builder()
                    .fileId(stat.inode())
                    .path(HdfsFileStatus.EMPTY_NAME)
                    .isdir(status.isDirectory())
                    .length(status.getLen())
                    .replication(status.getReplication())
                    .blocksize(status.getBlockSize())
                    .mtime(status.getModificationTime())
                    .atime(status.getAccessTime())
                    .perm(status.getPermission())
                    .owner(status.getOwner())
                    .group(status.getGroup())
                    .build();
        } catch (FileNotFoundException absent) {
            return null;
        }
    }

    @Override
    public FsServerDefaults getServerDefaults() throws IOException {
        return fs.getServerDefaults(at("/"));
    }

    /** There is no safe mode: a write waits until the cluster can take it. */
    @Override
    public boolean setSafeMode(HdfsConstants.SafeModeAction action, boolean onlyActive) throws IOException {
        return action == HdfsConstants.SafeModeAction.SAFEMODE_ENTER && super.setSafeMode(action, onlyActive);
    }

    @Override
    public BlockStoragePolicy[] getStoragePolicies() {
        return fs.getAllStoragePolicies().stream()
                .map(policy -> new BlockStoragePolicy(
                        HdfsConstants.StoragePolicy.valueOf(policy.getName()).value(),
                        policy.getName(),
                        policy.getStorageTypes(),
                        policy.getCreationFallbacks(),
                        policy.getReplicationFallbacks()))
                .toArray(BlockStoragePolicy[]::new);
    }

    @Override
    public @Nullable URI getKeyProviderUri() {
        return null;
    }

    /** HBase looks for this method by name in the client's own class, and warns if it is absent. */
    @Nullable
    DFSHedgedReadMetrics getHedgedReadMetrics() {
        return null;
    }

    @Override
    public synchronized void close() throws IOException {
        fs.close();
    }

    private static Path at(String path) {
        return new Path(null, null, path.replace(HdfsPaths.COLON, ':'));
    }

    /** None of the site's, which may ask for libhadoop. A context of its own keeps these from a real HDFS's client. */
    private static Configuration ownSettings() {
        Configuration conf = new Configuration(false);
        conf.set(HdfsClientConfigKeys.DFS_CLIENT_CONTEXT, VarveFileSystem.SCHEME);
        return conf;
    }

    private static ClientProtocol absentNameNode() {
        return (ClientProtocol) Proxy.newProxyInstance(
                ClientProtocol.class.getClassLoader(),
                new Class<?>[] {ClientProtocol.class},
                (proxy, method, arguments) -> switch (method.getName()) {
                    // Null says that there is none, or that nothing was to be done.
                    case "getEZForPath", "getErasureCodingPolicy", "getDelegationToken", "msync" -> null;
                    case "toString" -> VarveFileSystem.SCHEME;
                    // Hive falls back to the ordinary calls on this exception.
                    default ->
                        throw new UnsupportedOperationException(
                                "This hdfs:// path is in Varve, which has no NameNode to answer '%s'."
                                        .formatted(method.getName()));
                });
    }
}
