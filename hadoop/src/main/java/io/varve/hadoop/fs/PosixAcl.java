package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.SetXattr;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.AclEntryScope;
import org.apache.hadoop.fs.permission.AclEntryType;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.jspecify.annotations.Nullable;

/** An inode's access or default ACL, as Linux stores it in an xattr: a version, then tag, rights and id for each entry. */
final class PosixAcl {
    private static final int VERSION = 2;
    private static final int ENTRY_BYTES = 8;
    private static final int NO_ID = -1;

    static final Key OWNER = new Key(AclEntryType.USER, NO_ID);
    static final Key GROUP = new Key(AclEntryType.GROUP, NO_ID);
    static final Key MASK = new Key(AclEntryType.MASK, NO_ID);
    static final Key OTHER = new Key(AclEntryType.OTHER, NO_ID);
    static final List<Key> BASE = List.of(OWNER, GROUP, OTHER);

    private final SortedMap<Key, FsAction> entries =
            new TreeMap<>(Comparator.comparingInt(Key::tag).thenComparingLong(key -> Integer.toUnsignedLong(key.id())));

    /** An entry's type, and the uid or gid that it names, if any. */
    record Key(AclEntryType type, int id) {
        static Key of(AclEntry entry) throws IOException {
            String name = entry.getName();
            if (name == null) {
                return new Key(entry.getType(), NO_ID);
            }
            return new Key(
                    entry.getType(),
                    switch (entry.getType()) {
                        case USER -> Owners.uid(name);
                        case GROUP -> Owners.gid(name);
                        case MASK, OTHER ->
                            throw new IOException("Invalid ACL: this entry type must not have a name: " + entry + ".");
                    });
        }

        private static Key ofTag(int tag, int id) {
            return switch (tag) {
                case 0x01 -> OWNER;
                case 0x02 -> new Key(AclEntryType.USER, id);
                case 0x04 -> GROUP;
                case 0x08 -> new Key(AclEntryType.GROUP, id);
                case 0x10 -> MASK;
                default -> OTHER;
            };
        }

        boolean isNamed() {
            return id != NO_ID;
        }

        @Nullable
        String name() {
            return !isNamed() ? null : type == AclEntryType.USER ? UserNames.user(id) : UserNames.group(id);
        }

        int tag() {
            return switch (type) {
                case USER -> isNamed() ? 0x02 : 0x01;
                case GROUP -> isNamed() ? 0x08 : 0x04;
                case MASK -> 0x10;
                case OTHER -> 0x20;
            };
        }
    }

    static ByteString xattrName(AclEntryScope scope) {
        return ByteString.copyFromUtf8(
                scope == AclEntryScope.ACCESS ? "system.posix_acl_access" : "system.posix_acl_default");
    }

    /** Where none is stored, the access ACL is what the mode says, and the default ACL is empty. */
    static PosixAcl read(VarveFs fs, Stat stat, AclEntryScope scope) throws FsException {
        PosixAcl acl = new PosixAcl();
        ByteString stored = stat.attributes().getHasXattrs() ? fs.getXattr(stat.handle(), xattrName(scope)) : null;
        if (stored != null) {
            ByteBuffer in = ByteBuffer.wrap(stored.toByteArray())
                    .order(ByteOrder.LITTLE_ENDIAN)
                    .position(Integer.BYTES);
            while (in.hasRemaining()) {
                int tag = in.getShort();
                FsAction rights = action(in.getShort());
                acl.entries.put(Key.ofTag(tag, in.getInt()), rights);
            }
        } else if (scope == AclEntryScope.ACCESS) {
            int mode = stat.attributes().getMode();
            acl.entries.putAll(Map.of(OWNER, action(mode >> 6), GROUP, action(mode >> 3), OTHER, action(mode)));
        }
        return acl;
    }

    void write(VarveFs fs, Stat stat, AclEntryScope scope) throws FsException {
        ByteBuffer out = ByteBuffer.allocate(Integer.BYTES + ENTRY_BYTES * entries.size())
                .order(ByteOrder.LITTLE_ENDIAN)
                .putInt(VERSION);
        entries.forEach((key, rights) ->
                out.putShort((short) key.tag()).putShort(bits(rights)).putInt(key.id()));
        fs.setXattr(SetXattr.newBuilder()
                .setName(Name.newBuilder().setInode(stat.handle()).setName(xattrName(scope)))
                .setValue(ByteString.copyFrom(out.array()))
                .build());
    }

    /** Changes to the map change the ACL. */
    SortedMap<Key, FsAction> entries() {
        return entries;
    }

    @Nullable
    FsAction get(Key key) {
        return entries.get(key);
    }

    boolean hasNamedEntries() {
        return entries.keySet().stream().anyMatch(Key::isNamed);
    }

    /** Sets the mask to the union of the group's and the named entries' permissions. */
    void recalculateMask() {
        entries.put(
                MASK,
                entries.entrySet().stream()
                        .filter(entry ->
                                entry.getKey().isNamed() || entry.getKey().equals(GROUP))
                        .map(Map.Entry::getValue)
                        .reduce(FsAction.NONE, FsAction::or));
    }

    private static FsAction action(int bits) {
        return new FsPermission((short) (bits & 7)).getOtherAction();
    }

    private static short bits(FsAction rights) {
        return new FsPermission(FsAction.NONE, FsAction.NONE, rights).toShort();
    }
}
