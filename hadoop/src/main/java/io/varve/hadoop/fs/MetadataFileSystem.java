package io.varve.hadoop.fs;

import com.google.common.collect.Lists;
import io.varve.client.api.VarveFiles;
import io.varve.client.hdfs.Acls;
import io.varve.client.hdfs.Xattrs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.NameText;
import io.varve.client.model.Stat;
import io.varve.client.model.Totals;
import io.varve.client.model.UserNames;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.Space;
import io.varve.protocol.wire.Summary;
import java.io.IOException;
import java.net.URI;
import java.util.Collection;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.apache.hadoop.HadoopIllegalArgumentException;
import org.apache.hadoop.fs.BlockStoragePolicySpi;
import org.apache.hadoop.fs.ContentSummary;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.AclStatus;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.protocol.SnapshotDiffReport;
import org.jspecify.annotations.Nullable;

/** The half of {@link VarveFileSystem} that deals in attributes, ACLs, xattrs, quotas, policies and snapshots. */
public abstract class MetadataFileSystem extends FileSystem {
    MetadataFileSystem() {}

    abstract Cluster cluster();

    /** Relative paths start at the working directory. */
    final ClusterPath inCluster(Path path) {
        return ClusterPath.of(NameText.bytes(makeQualified(path).toUri().getPath()));
    }

    /** Writes paths with the scheme and the authority of the given one. */
    final Function<ClusterPath, Path> spelling(Path given) {
        URI uri = makeQualified(given).toUri();
        return path -> new Path(uri.getScheme(), uri.getAuthority(), NameText.of(path.toBytes()));
    }

    interface Operation<T> {
        T run(VarveFiles files, ClusterPath path) throws IOException;
    }

    interface Change {
        void run(VarveFiles files, ClusterPath path) throws IOException;
    }

    final <T> T ask(Path path, Operation<T> question) throws IOException {
        ClusterPath at = inCluster(path);
        statistics.incrementReadOps(1);
        return cluster().call(at, files -> question.run(files, at));
    }

    final <T> T perform(Path path, Operation<T> change) throws IOException {
        ClusterPath at = inCluster(path);
        statistics.incrementWriteOps(1);
        return cluster().call(at, files -> change.run(files, at));
    }

    final void change(Path path, Change change) throws IOException {
        perform(path, (files, at) -> {
            change.run(files, at);
            return at;
        });
    }

    @Override
    public FileStatus @Nullable [] globStatus(Path pattern) throws IOException {
        return globStatus(pattern, any -> true);
    }

    @Override
    public FileStatus @Nullable [] globStatus(Path pattern, PathFilter filter) throws IOException {
        return new Globber(this).glob(pattern, filter);
    }

    @Override
    public void access(Path path, FsAction wanted) throws IOException {
        ask(path, (files, at) -> {
            new PermissionChecker(files.fs(), cluster().caller()).require(at, Lookups.existing(files, at), wanted);
            return at;
        });
    }

    /**
     * Hadoop's permissions have no set-id bits. A directory keeps its set-gid bit, and a {@link SetIdPermission} brings
     * those of the file that it came from.
     */
    @Override
    public void setPermission(Path path, FsPermission permission) throws IOException {
        change(path, (files, at) -> {
            Stat stat = Lookups.existing(files, at);
            int kept = stat.isDirectory() ? stat.attributes().getMode() & Modes.SET_GID : 0;
            int copied = permission instanceof SetIdPermission original ? original.bitsFor(stat) : 0;
            files.fs()
                    .setAttributes(SetAttributes.newBuilder()
                            .setInode(stat.handle())
                            .setMode(kept | copied | permission.toShort())
                            .build());
        });
    }

    @Override
    public void setOwner(Path path, @Nullable String user, @Nullable String group) throws IOException {
        SetAttributes.Builder change = SetAttributes.newBuilder();
        if (user != null) {
            change.setUid(Owners.uid(user));
        }
        if (group != null) {
            change.setGid(Owners.gid(group));
        }
        set(path, change);
    }

    @Override
    public void setTimes(Path path, long mtimeMillis, long atimeMillis) throws IOException {
        SetAttributes.Builder change = SetAttributes.newBuilder();
        if (mtimeMillis != -1) {
            change.setMtimeNanos(TimeUnit.MILLISECONDS.toNanos(mtimeMillis));
        }
        if (atimeMillis != -1) {
            change.setAtimeNanos(TimeUnit.MILLISECONDS.toNanos(atimeMillis));
        }
        set(path, change);
    }

    /** Clamps to the maximum instead of failing, since MapReduce asks for ten copies of a job's files. */
    @Override
    public boolean setReplication(Path path, short replication) throws IOException {
        return perform(path, (files, at) -> {
            Stat stat = Lookups.find(files, at);
            if (stat == null || !stat.isRegular()) {
                return false;
            }
            files.fs()
                    .setAttributes(SetAttributes.newBuilder()
                            .setInode(stat.handle())
                            .setReplication(Math.min(replication, Limits.REPLICATION))
                            .build());
            return true;
        });
    }

    /** As in HDFS, Long.MAX_VALUE leaves a quota as it is, and -1 lifts it. */
    @Override
    public void setQuota(Path path, long names, long bytes) throws IOException {
        if (names == 0 || names < -1 || bytes == 0 || bytes < -1) {
            throw new HadoopIllegalArgumentException("A quota must be a positive number; clear it to have none.");
        }
        SetAttributes.Builder change = SetAttributes.newBuilder();
        if (names != Long.MAX_VALUE) {
            change.setNameQuota(Math.max(0, names));
        }
        if (bytes != Long.MAX_VALUE) {
            change.setByteQuota(Math.max(0, bytes));
        }
        set(path, change);
    }

    @Override
    public ContentSummary getContentSummary(Path path) throws IOException {
        return ask(path, (files, at) -> {
            Stat stat = Lookups.existing(files, at);
            return contentSummary(files.fs().summarize(stat.handle()), stat);
        });
    }

    @Override
    public void setStoragePolicy(Path path, String name) throws IOException {
        HdfsStoragePolicy policy = HdfsStoragePolicy.named(name);
        change(path, (files, at) -> policy.setOn(files.fs(), Lookups.existing(files, at)));
    }

    @Override
    public void unsetStoragePolicy(Path path) throws IOException {
        change(
                path,
                (files, at) -> HdfsStoragePolicy.unset(
                        files.fs(),
                        Lookups.existing(files, at),
                        at.isRoot()
                                ? Policies.NONE
                                : Lookups.existing(files, at.parent())
                                        .attributes()
                                        .getPolicy()));
    }

    @Override
    public BlockStoragePolicySpi getStoragePolicy(Path path) throws IOException {
        return ask(path, (files, at) -> HdfsStoragePolicy.of(Lookups.existing(files, at)));
    }

    @Override
    public Collection<? extends BlockStoragePolicySpi> getAllStoragePolicies() {
        return List.of(HdfsStoragePolicy.values());
    }

    /** Data follows its policy without being asked. */
    @Override
    public void satisfyStoragePolicy(Path path) throws IOException {
        ask(path, Lookups::existing);
    }

    private static ContentSummary contentSummary(Summary summary, Stat stat) {
        return new ContentSummary.Builder()
                .erasureCodingPolicy(stat.hdfsLayout())
                .length(Totals.cappedLength(summary))
                .fileCount(summary.getFiles())
                .directoryCount(summary.getDirectories())
                .spaceConsumed(summary.getConsumed())
                .quota(summary.getNameQuota() == 0 ? -1 : summary.getNameQuota())
                .spaceQuota(summary.getByteQuota() == 0 ? -1 : summary.getByteQuota())
                .build();
    }

    @Override
    public FsStatus getStatus(@Nullable Path path) throws IOException {
        Space space = ask(path != null ? path : new Path("/"), (files, at) -> {
            Stat stat = Lookups.find(files, at);
            return stat == null ? files.fs().space() : files.fs().space(stat.handle());
        });
        return new FsStatus(
                space.getTotalBytes(), space.getTotalBytes() - Totals.unusedBytes(space), space.getAvailableBytes());
    }

    @Override
    public void modifyAclEntries(Path path, List<AclEntry> spec) throws IOException {
        change(path, (files, at) -> acls(files, at).modify(text(spec)));
    }

    @Override
    public void removeAclEntries(Path path, List<AclEntry> spec) throws IOException {
        change(path, (files, at) -> acls(files, at).remove(text(spec)));
    }

    @Override
    public void removeDefaultAcl(Path path) throws IOException {
        change(path, (files, at) -> acls(files, at).removeDefault());
    }

    @Override
    public void removeAcl(Path path) throws IOException {
        change(path, (files, at) -> acls(files, at).removeAll());
    }

    @Override
    public void setAcl(Path path, List<AclEntry> spec) throws IOException {
        change(path, (files, at) -> acls(files, at).set(text(spec)));
    }

    @Override
    public AclStatus getAclStatus(Path path) throws IOException {
        return ask(path, (files, at) -> {
            Stat stat = Lookups.existing(files, at);
            FsPermission permission = VarveFileStatus.permission(stat);
            return new AclStatus.Builder()
                    .owner(UserNames.user(stat.attributes().getUid()))
                    .group(UserNames.group(stat.attributes().getGid()))
                    .stickyBit(permission.getStickyBit())
                    .setPermission(permission)
                    .addEntries(Lists.transform(
                            new Acls(files.fs(), stat).entries(), text -> AclEntry.parseAclEntry(text, true)))
                    .build();
        });
    }

    @Override
    public void setXAttr(Path path, String name, byte @Nullable [] value, EnumSet<XAttrSetFlag> flags)
            throws IOException {
        change(
                path,
                (files, at) -> xattrs(files, at)
                        .set(
                                name,
                                value == null ? new byte[0] : value,
                                flags.contains(XAttrSetFlag.CREATE),
                                flags.contains(XAttrSetFlag.REPLACE)));
    }

    @Override
    public byte[] getXAttr(Path path, String name) throws IOException {
        return ask(path, (files, at) -> xattrs(files, at).get(name));
    }

    @Override
    public Map<String, byte[]> getXAttrs(Path path) throws IOException {
        return ask(path, (files, at) -> xattrs(files, at).all());
    }

    @Override
    public Map<String, byte[]> getXAttrs(Path path, List<String> names) throws IOException {
        return ask(path, (files, at) -> xattrs(files, at).get(names));
    }

    @Override
    public List<String> listXAttrs(Path path) throws IOException {
        return ask(path, (files, at) -> xattrs(files, at).names());
    }

    @Override
    public void removeXAttr(Path path, String name) throws IOException {
        change(path, (files, at) -> xattrs(files, at).remove(name));
    }

    @Override
    public void renameSnapshot(Path path, String from, String to) throws IOException {
        change(path, (files, at) -> Snapshots.rename(files, at, from, to));
    }

    @Override
    public void deleteSnapshot(Path path, String name) throws IOException {
        change(path, (files, at) -> Snapshots.delete(files, at, name));
    }

    @Override
    public Path createSnapshot(Path path, @Nullable String name) throws IOException {
        return spelling(path).apply(perform(path, (files, at) -> Snapshots.create(files, at, name)));
    }

    /** DistCp's {@code -diff} finds this method by reflection. */
    public SnapshotDiffReport getSnapshotDiffReport(Path path, String from, String to) throws IOException {
        return ask(path, (files, at) -> Snapshots.diff(files, at, from, to));
    }

    private static Acls acls(VarveFiles files, ClusterPath path) throws IOException {
        return new Acls(files.fs(), Lookups.existing(files, path));
    }

    private static List<String> text(List<AclEntry> spec) {
        return Lists.transform(spec, AclEntry::toStringStable);
    }

    private static Xattrs xattrs(VarveFiles files, ClusterPath path) throws IOException {
        return new Xattrs(files.fs(), Lookups.existing(files, path));
    }

    private void set(Path path, SetAttributes.Builder change) throws IOException {
        change(
                path,
                (files, at) -> files.fs()
                        .setAttributes(
                                change.setInode(Lookups.existing(files, at).handle())
                                        .build()));
    }
}
