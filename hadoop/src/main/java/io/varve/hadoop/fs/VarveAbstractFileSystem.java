package io.varve.hadoop.fs;

import com.google.common.base.Splitter;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.Collection;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockStoragePolicySpi;
import org.apache.hadoop.fs.DelegateToFileSystem;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.MultipartUploaderBuilder;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.AclStatus;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.util.ReflectionUtils;

/** {@code varve://}, and under the Hadoop home {@code hdfs://}, for programs that use FileContext, such as YARN and Spark's streaming checkpoints. */
public final class VarveAbstractFileSystem extends DelegateToFileSystem {
    public VarveAbstractFileSystem(URI uri, Configuration conf) throws IOException, URISyntaxException {
        super(
                uri,
                uri.getScheme().equals(HdfsAuthorities.SCHEME) ? hdfs() : new VarveFileSystem(),
                conf,
                uri.getScheme(),
                false);
    }

    /** By reflection, so that loading this class does not need HDFS's. */
    private static FileSystem hdfs() {
        return ReflectionUtils.newInstance(HdfsPaths.class, null);
    }

    /** Overridden because the inherited method deletes the target first, which is not atomic. */
    @Override
    public void renameInternal(Path from, Path to, boolean overwrite) throws IOException {
        Options.Rename option = overwrite ? Options.Rename.OVERWRITE : Options.Rename.NONE;
        if (fsImpl instanceof VarveFileSystem varve) {
            varve.rename(from, to, option);
        } else {
            ((HdfsPaths) fsImpl).rename(from, to, option);
        }
    }

    @Override
    public boolean isValidName(String path) {
        return Splitter.on('/').splitToStream(path).noneMatch(name -> name.equals(".") || name.equals(".."));
    }

    @Override
    public RemoteIterator<FileStatus> listStatusIterator(Path path) throws IOException {
        return fsImpl.listStatusIterator(path);
    }

    @Override
    public RemoteIterator<LocatedFileStatus> listLocatedStatus(Path path) throws IOException {
        return fsImpl.listLocatedStatus(path);
    }

    @Override
    public MultipartUploaderBuilder<?, ?> createMultipartUploader(Path path) throws IOException {
        return fsImpl.createMultipartUploader(path);
    }

    @Override
    public void access(Path path, FsAction wanted) throws IOException {
        fsImpl.access(path, wanted);
    }

    @Override
    public void modifyAclEntries(Path path, List<AclEntry> spec) throws IOException {
        fsImpl.modifyAclEntries(path, spec);
    }

    @Override
    public void removeAclEntries(Path path, List<AclEntry> spec) throws IOException {
        fsImpl.removeAclEntries(path, spec);
    }

    @Override
    public void removeDefaultAcl(Path path) throws IOException {
        fsImpl.removeDefaultAcl(path);
    }

    @Override
    public void removeAcl(Path path) throws IOException {
        fsImpl.removeAcl(path);
    }

    @Override
    public void setAcl(Path path, List<AclEntry> spec) throws IOException {
        fsImpl.setAcl(path, spec);
    }

    @Override
    public AclStatus getAclStatus(Path path) throws IOException {
        return fsImpl.getAclStatus(path);
    }

    @Override
    public void setXAttr(Path path, String name, byte[] value, EnumSet<XAttrSetFlag> flags) throws IOException {
        fsImpl.setXAttr(path, name, value, flags);
    }

    @Override
    public byte[] getXAttr(Path path, String name) throws IOException {
        return fsImpl.getXAttr(path, name);
    }

    @Override
    public Map<String, byte[]> getXAttrs(Path path) throws IOException {
        return fsImpl.getXAttrs(path);
    }

    @Override
    public Map<String, byte[]> getXAttrs(Path path, List<String> names) throws IOException {
        return fsImpl.getXAttrs(path, names);
    }

    @Override
    public List<String> listXAttrs(Path path) throws IOException {
        return fsImpl.listXAttrs(path);
    }

    @Override
    public void removeXAttr(Path path, String name) throws IOException {
        fsImpl.removeXAttr(path, name);
    }

    @Override
    public void setStoragePolicy(Path path, String name) throws IOException {
        fsImpl.setStoragePolicy(path, name);
    }

    @Override
    public void unsetStoragePolicy(Path path) throws IOException {
        fsImpl.unsetStoragePolicy(path);
    }

    @Override
    public BlockStoragePolicySpi getStoragePolicy(Path path) throws IOException {
        return fsImpl.getStoragePolicy(path);
    }

    @Override
    public Collection<? extends BlockStoragePolicySpi> getAllStoragePolicies() throws IOException {
        return fsImpl.getAllStoragePolicies();
    }

    @Override
    public void satisfyStoragePolicy(Path path) throws IOException {
        fsImpl.satisfyStoragePolicy(path);
    }

    @Override
    public Path createSnapshot(Path path, String name) throws IOException {
        return fsImpl.createSnapshot(path, name);
    }

    @Override
    public void renameSnapshot(Path path, String from, String to) throws IOException {
        fsImpl.renameSnapshot(path, from, to);
    }

    @Override
    public void deleteSnapshot(Path path, String name) throws IOException {
        fsImpl.deleteSnapshot(path, name);
    }
}
