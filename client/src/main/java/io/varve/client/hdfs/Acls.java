package io.varve.client.hdfs;

import io.varve.client.api.VarveFs;
import io.varve.client.hdfs.AclEntry.Scope;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.XattrNames;
import io.varve.protocol.wire.Code;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * HDFS's ACL calls on one inode, with its rules for masks and for completing a default ACL. Entries are text, such as
 * {@code default:user:ada:r-x}; a malformed one is an IllegalArgumentException.
 */
public final class Acls {
    private final Stat stat;
    private final PosixAcl access;
    private final PosixAcl defaults;

    public Acls(VarveFs fs, Stat stat) throws FsException {
        this.stat = stat;
        access = new PosixAcl(fs, stat, Scope.ACCESS);
        defaults = new PosixAcl(fs, stat, Scope.DEFAULT);
    }

    /** Whether it has more than its mode. False for an inode that has been deleted since it was listed. */
    public static boolean exist(VarveFs fs, Stat stat) throws FsException {
        try {
            return stat.attributes().getHasXattrs()
                    && !Collections.disjoint(XattrNames.ACLS, fs.listXattrs(stat.handle()));
        } catch (FsException e) {
            if (e.code() != Code.ESTALE) {
                throw e;
            }
            return false;
        }
    }

    /** Rights such as {@code r-x} as a sum of 4 to read, 2 to write and 1 to execute. */
    public static int rights(String letters) {
        return Integer.parseInt(letters.replaceAll("[^-]", "1").replace('-', '0'), 2);
    }

    /** As in HDFS, leaves out the entries that the permission bits already show. */
    public List<String> entries() {
        List<AclEntry> shown = new ArrayList<>();
        access.entries.forEach((key, rights) -> {
            if (key.isNamed() || (access.hasMask() && key.equals(PosixAcl.GROUP))) {
                shown.add(new AclEntry(Scope.ACCESS, key, rights));
            }
        });
        defaults.entries.forEach((key, rights) -> shown.add(new AclEntry(Scope.DEFAULT, key, rights)));
        return shown.stream().sorted(AclEntry.HDFS_ORDER).map(AclEntry::text).toList();
    }

    public void modify(List<String> spec) throws FsException {
        put(parse(spec, true));
    }

    /** Replaces the access ACL, the default ACL or both, depending on which the entries belong to. */
    public void set(List<String> spec) throws FsException {
        List<AclEntry> entries = parse(spec, true);
        scopes(entries).forEach(scope -> acl(scope).entries.clear());
        put(entries);
    }

    public void remove(List<String> spec) throws FsException {
        List<AclEntry> entries = parse(spec, false);
        Set<Scope> changed = EnumSet.noneOf(Scope.class);
        for (AclEntry entry : entries) {
            if (acl(entry.scope()).entries.remove(entry.key()) != null) {
                changed.add(entry.scope());
            }
        }
        if (scopes(masks(entries)).stream().anyMatch(scope -> acl(scope).hasNamedEntries())) {
            throw invalid("mask is required and cannot be deleted");
        }
        save(changed, Set.of());
    }

    public void removeDefault() throws FsException {
        defaults.entries.clear();
        save(Set.of(Scope.DEFAULT), Set.of());
    }

    public void removeAll() throws FsException {
        access.entries.keySet().retainAll(PosixAcl.BASE);
        defaults.entries.clear();
        save(EnumSet.allOf(Scope.class), Set.of());
    }

    private void put(List<AclEntry> entries) throws FsException {
        entries.forEach(entry -> acl(entry.scope()).entries.put(entry.key(), entry.rights()));
        save(scopes(entries), scopes(masks(entries)));
    }

    private void save(Set<Scope> changed, Set<Scope> withGivenMask) throws FsException {
        if (!access.entries.keySet().containsAll(PosixAcl.BASE)) {
            throw invalid("the user, group and other entries are required");
        }
        if (!defaults.entries.isEmpty()) {
            if (!stat.isDirectory()) {
                throw invalid("only directories may have a default ACL");
            }
            PosixAcl.BASE.forEach(key -> defaults.entries.computeIfAbsent(key, access.entries::get));
        }
        for (Scope scope : changed) {
            PosixAcl acl = acl(scope);
            if (!withGivenMask.contains(scope) && (acl.hasNamedEntries() || acl.hasMask())) {
                acl.recalculateMask();
            }
            acl.write();
        }
    }

    private PosixAcl acl(Scope scope) {
        return scope == Scope.ACCESS ? access : defaults;
    }

    private static List<AclEntry> parse(List<String> spec, boolean needsRights) throws FsException {
        List<AclEntry> entries = new ArrayList<>();
        for (String text : spec) {
            entries.add(AclEntry.parse(text, needsRights));
        }
        return entries;
    }

    private static List<AclEntry> masks(List<AclEntry> entries) {
        return entries.stream()
                .filter(entry -> entry.key().equals(PosixAcl.MASK))
                .toList();
    }

    private static Set<Scope> scopes(List<AclEntry> entries) {
        return entries.stream().map(AclEntry::scope).collect(Collectors.toSet());
    }

    private static FsException invalid(String why) {
        return FsException.of(Code.EINVAL, "Invalid ACL: %s.", why);
    }
}
