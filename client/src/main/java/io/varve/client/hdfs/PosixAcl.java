package io.varve.client.hdfs;

import static io.varve.client.hdfs.AclEntry.NO_ID;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.hdfs.AclEntry.Scope;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.XattrNames;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.SetXattr;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** An inode's access or default ACL, as Linux stores it in an xattr: a version, then tag, rights and id for each entry. */
final class PosixAcl {
    private static final int VERSION = 2;
    private static final int ENTRY_BYTES = 8;

    static final AclEntry.Key OWNER = new AclEntry.Key(AclEntry.Type.USER, NO_ID);
    static final AclEntry.Key GROUP = new AclEntry.Key(AclEntry.Type.GROUP, NO_ID);
    static final AclEntry.Key MASK = new AclEntry.Key(AclEntry.Type.MASK, NO_ID);
    static final AclEntry.Key OTHER = new AclEntry.Key(AclEntry.Type.OTHER, NO_ID);
    static final List<AclEntry.Key> BASE = List.of(OWNER, GROUP, OTHER);

    /** The rights of each entry. Changes to the map change the ACL. */
    final NavigableMap<AclEntry.Key, Integer> entries = new TreeMap<>(
            Comparator.comparingInt(PosixAcl::tagOf).thenComparingLong(key -> Integer.toUnsignedLong(key.id())));

    private final VarveFs fs;
    private final Name xattr;

    /** Where none is stored, the access ACL is what the mode says, and the default ACL is empty. */
    PosixAcl(VarveFs fs, Stat stat, Scope scope) throws FsException {
        this.fs = fs;
        xattr = Name.newBuilder()
                .setInode(stat.handle())
                .setName(scope == Scope.ACCESS ? XattrNames.ACCESS_ACL : XattrNames.DEFAULT_ACL)
                .build();
        ByteString stored = stat.attributes().getHasXattrs() ? fs.getXattr(stat.handle(), xattr.getName()) : null;
        if (stored != null) {
            ByteBuffer in = ByteBuffer.wrap(stored.toByteArray())
                    .order(ByteOrder.LITTLE_ENDIAN)
                    .position(Integer.BYTES);
            while (in.hasRemaining()) {
                int tag = in.getShort();
                int rights = in.getShort();
                entries.put(keyOf(tag, in.getInt()), rights);
            }
        } else if (scope == Scope.ACCESS) {
            int mode = stat.attributes().getMode();
            entries.putAll(Map.of(OWNER, (mode >> 6) & 7, GROUP, (mode >> 3) & 7, OTHER, mode & 7));
        }
    }

    void write() throws FsException {
        ByteBuffer out = ByteBuffer.allocate(Integer.BYTES + ENTRY_BYTES * entries.size())
                .order(ByteOrder.LITTLE_ENDIAN)
                .putInt(VERSION);
        entries.forEach((key, rights) ->
                out.putShort((short) tagOf(key)).putShort(rights.shortValue()).putInt(key.id()));
        fs.setXattr(SetXattr.newBuilder()
                .setName(xattr)
                .setValue(ByteString.copyFrom(out.array()))
                .build());
    }

    boolean hasMask() {
        return entries.containsKey(MASK);
    }

    boolean hasNamedEntries() {
        return entries.keySet().stream().anyMatch(AclEntry.Key::isNamed);
    }

    /** Sets the mask to the union of the group's and the named entries' permissions. */
    void recalculateMask() {
        entries.put(
                MASK,
                entries.entrySet().stream()
                        .filter(entry ->
                                entry.getKey().isNamed() || entry.getKey().equals(GROUP))
                        .map(Map.Entry::getValue)
                        .reduce(0, (some, more) -> some | more));
    }

    private static AclEntry.Key keyOf(int tag, int id) {
        return switch (tag) {
            case 0x01 -> OWNER;
            case 0x02 -> new AclEntry.Key(AclEntry.Type.USER, id);
            case 0x04 -> GROUP;
            case 0x08 -> new AclEntry.Key(AclEntry.Type.GROUP, id);
            case 0x10 -> MASK;
            default -> OTHER;
        };
    }

    private static int tagOf(AclEntry.Key key) {
        return switch (key.type()) {
            case USER -> key.isNamed() ? 0x02 : 0x01;
            case GROUP -> key.isNamed() ? 0x08 : 0x04;
            case MASK -> 0x10;
            case OTHER -> 0x20;
        };
    }
}
