package io.varve.meta.state;

import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import io.varve.meta.store.PagedMap;
import io.varve.meta.store.Pages;
import io.varve.meta.store.Shard;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Superblock;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** Inodes, the pages of their maps, and the set of orphans: inodes with no name that a client may still have open. */
public final class InodeTable implements Pages, InodeView {
    private static final int RECENT = 256;

    final Table records;
    final Table pageRecords;
    private final SnapshotTable snapshots;
    private final IntSupplier featureLevel;
    private final AncestorCache ancestors;
    /** One change reads the same few inodes many times over, so the latest are kept parsed. */
    private final @Nullable Inode[] recent = new Inode[RECENT];

    private final long[] recentIds = new long[RECENT];
    private boolean hasHadQuotas;
    private boolean hasHadPolicies;
    private boolean neverLabelled;
    private long lastInode;
    private long lastPage;
    private ByteString orphans;

    InodeTable(Shard.Factory shards, Superblock block, SnapshotTable snapshots, IntSupplier featureLevel) {
        this.featureLevel = featureLevel;
        this.snapshots = snapshots;
        hasHadQuotas = block.getHasHadQuotas();
        hasHadPolicies = block.getHasHadPolicies();
        neverLabelled = block.getNeverLabelled();
        records = new Table(shards, 80, snapshots::epoch);
        pageRecords = new Table(shards, 512, snapshots::epoch);
        ancestors = new AncestorCache(this, snapshots::epoch);
        lastInode = block.getLastInode();
        lastPage = block.getLastPage();
        orphans = block.getOrphans();
    }

    public int featureLevel() {
        return featureLevel.getAsInt();
    }

    @Override
    public @Nullable Inode find(long id) {
        int slot = Math.floorMod(id, RECENT);
        if (recentIds[slot] != id) {
            ByteString record = records.get(id);
            keepRecent(id, record == null ? null : Stored.parse(Inode.parser(), record));
        }
        Inode stored = recent[slot];
        return stored == null ? null : ancestors.upToDate(id, stored);
    }

    /** The start of a walk from a directory to the root. Zero is no directory. */
    public @Nullable Ancestor ancestor(long directory) {
        return ancestors.get(directory);
    }

    /** Every change starts here, and none may reach into a snapshot. */
    @Override
    public Inode require(long id) throws FsException {
        if (InodeNumbers.snapshotOf(id) != 0) {
            throw SnapshotTable.readOnly();
        }
        return InodeView.super.require(id);
    }

    /** Until some directory has had a quota, no change needs to look for one. */
    public boolean hasHadQuotas() {
        return hasHadQuotas;
    }

    /** Until some inode has had a policy, nothing needs to look for one. */
    public boolean hasHadPolicies() {
        return hasHadPolicies;
    }

    /** Whether it is certain that no inode, in a snapshot or not, has an SELinux label. */
    public boolean isNeverLabelled() {
        return neverLabelled;
    }

    public void noteLabel() {
        neverLabelled = false;
    }

    public void store(long id, Inode.Builder inode) {
        hasHadQuotas |= inode.getBelow().getNameQuota() != 0 || inode.getBelow().getByteQuota() != 0;
        hasHadPolicies |= inode.hasPolicy();
        snapshots.keepOld(Past.inodeKey(id), records, id);
        Inode built = inode.build();
        records.put(id, built.toByteString());
        keepRecent(id, built);
        ancestors.stored(id, built);
    }

    public long lastInodeNumber() {
        return lastInode;
    }

    public long newInodeNumber() {
        return ++lastInode;
    }

    /** Returns the first of them. */
    public long skipNumbers(long count) {
        lastInode += count;
        return lastInode - count + 1;
    }

    public long count() {
        return records.size();
    }

    public long pageCount() {
        return pageRecords.size();
    }

    public void addOrphan(long id) {
        orphans = PagedMap.put(this, orphans, Longs.toByteArray(id), new byte[0]);
    }

    public List<Long> orphansAfter(long id, int limit) {
        List<Long> found = new ArrayList<>();
        PagedMap.scan(
                this,
                orphans,
                Longs.toByteArray(id + 1),
                entry -> found.add(Longs.fromByteArray(entry.key())) && found.size() < limit);
        return found;
    }

    public void freeOrphan(long id, Inode inode) {
        if (!Modes.isSymlink(inode.getMode())) {
            PagedMap.destroy(this, inode.getContent());
        }
        PagedMap.destroy(this, inode.getXattrs());
        snapshots.keepOld(Past.inodeKey(id), records, id);
        records.remove(id);
        keepRecent(id, null);
        ancestors.forget(id);
        orphans = PagedMap.remove(this, orphans, Longs.toByteArray(id));
    }

    @Override
    public @Nullable ByteString get(long number) {
        return pageRecords.get(number);
    }

    @Override
    public long newPageNumber() {
        return ++lastPage;
    }

    @Override
    public void put(long number, ByteString page) {
        snapshots.keepOld(Past.pageKey(number), pageRecords, number);
        pageRecords.put(number, page);
    }

    @Override
    public void remove(long number) {
        snapshots.keepOld(Past.pageKey(number), pageRecords, number);
        pageRecords.remove(number);
    }

    private void keepRecent(long id, @Nullable Inode inode) {
        recentIds[Math.floorMod(id, RECENT)] = id;
        recent[Math.floorMod(id, RECENT)] = inode;
    }

    /** To be called before the records are frozen, or their epoch ends. */
    void writeBack() {
        ancestors.writeBack();
    }

    void save(Superblock.Builder block) {
        block.setLastInode(lastInode)
                .setLastPage(lastPage)
                .setOrphans(orphans)
                .setHasHadQuotas(hasHadQuotas)
                .setHasHadPolicies(hasHadPolicies)
                .setNeverLabelled(neverLabelled);
    }
}
