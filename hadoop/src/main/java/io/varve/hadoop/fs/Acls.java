package io.varve.hadoop.fs;

import static org.apache.hadoop.fs.permission.AclEntryScope.ACCESS;
import static org.apache.hadoop.fs.permission.AclEntryScope.DEFAULT;

import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.AclEntryScope;
import org.apache.hadoop.fs.permission.AclEntryType;
import org.apache.hadoop.fs.permission.AclStatus;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;

/** Hadoop's ACL calls on one inode, with HDFS's rules for masks and for completing a default ACL. */
final class Acls {
    private final VarveFs fs;
    private final Stat stat;
    private final Map<AclEntryScope, PosixAcl> acls = new EnumMap<>(AclEntryScope.class);

    Acls(VarveFiles files, ClusterPath path) throws IOException {
        fs = files.fs();
        stat = Lookups.existing(files, path);
        for (AclEntryScope scope : AclEntryScope.values()) {
            acls.put(scope, PosixAcl.read(fs, stat, scope));
        }
    }

    /** As in HDFS, leaves out the entries that the permission bits already show. */
    AclStatus status() {
        List<AclEntry> shown = new ArrayList<>();
        acls.forEach((scope, acl) -> acl.entries().forEach((key, rights) -> {
            boolean masked = acl.get(PosixAcl.MASK) != null;
            if (scope == DEFAULT || key.isNamed() || (masked && key.equals(PosixAcl.GROUP))) {
                shown.add(new AclEntry.Builder()
                        .setScope(scope)
                        .setType(key.type())
                        .setName(key.name())
                        .setPermission(rights)
                        .build());
            }
        }));
        shown.sort(Comparator.comparing(AclEntry::getScope)
                .thenComparing(AclEntry::getType)
                .thenComparing(AclEntry::getName, Comparator.nullsFirst(Comparator.naturalOrder())));
        FsPermission permission = VarveFileStatus.permission(stat);
        return new AclStatus.Builder()
                .owner(UserNames.user(stat.attributes().getUid()))
                .group(UserNames.group(stat.attributes().getGid()))
                .stickyBit(permission.getStickyBit())
                .setPermission(permission)
                .addEntries(shown)
                .build();
    }

    void modify(List<AclEntry> spec) throws IOException {
        for (AclEntry entry : spec) {
            entries(entry.getScope())
                    .put(PosixAcl.Key.of(entry), Objects.requireNonNullElse(entry.getPermission(), FsAction.NONE));
        }
        save(scopes(spec), scopes(masks(spec)));
    }

    /** Replaces the access ACL, the default ACL or both, depending on which the entries belong to. */
    void set(List<AclEntry> spec) throws IOException {
        scopes(spec).forEach(scope -> entries(scope).clear());
        modify(spec);
    }

    void remove(List<AclEntry> spec) throws IOException {
        Set<AclEntryScope> changed = EnumSet.noneOf(AclEntryScope.class);
        for (AclEntry entry : spec) {
            if (entries(entry.getScope()).remove(PosixAcl.Key.of(entry)) != null) {
                changed.add(entry.getScope());
            }
        }
        if (scopes(masks(spec)).stream().anyMatch(scope -> acl(scope).hasNamedEntries())) {
            throw new IOException("Invalid ACL: mask is required and cannot be deleted.");
        }
        save(changed, Set.of());
    }

    void removeDefault() throws IOException {
        entries(DEFAULT).clear();
        save(Set.of(DEFAULT), Set.of());
    }

    void removeAll() throws IOException {
        entries(ACCESS).keySet().retainAll(PosixAcl.BASE);
        entries(DEFAULT).clear();
        save(EnumSet.allOf(AclEntryScope.class), Set.of());
    }

    private void save(Set<AclEntryScope> changed, Set<AclEntryScope> withGivenMask) throws IOException {
        if (!entries(ACCESS).keySet().containsAll(PosixAcl.BASE)) {
            throw new IOException("Invalid ACL: the user, group and other entries are required.");
        }
        if (!entries(DEFAULT).isEmpty()) {
            if (!stat.isDirectory()) {
                throw new IOException("Invalid ACL: only directories may have a default ACL.");
            }
            PosixAcl.BASE.forEach(key -> entries(DEFAULT).computeIfAbsent(key, acl(ACCESS)::get));
        }
        for (AclEntryScope scope : changed) {
            PosixAcl acl = acl(scope);
            if (!withGivenMask.contains(scope) && (acl.hasNamedEntries() || acl.get(PosixAcl.MASK) != null)) {
                acl.recalculateMask();
            }
            acl.write(fs, stat, scope);
        }
    }

    private PosixAcl acl(AclEntryScope scope) {
        return Objects.requireNonNull(acls.get(scope));
    }

    private Map<PosixAcl.Key, FsAction> entries(AclEntryScope scope) {
        return acl(scope).entries();
    }

    private static List<AclEntry> masks(List<AclEntry> spec) {
        return spec.stream()
                .filter(entry -> entry.getType() == AclEntryType.MASK)
                .toList();
    }

    private static Set<AclEntryScope> scopes(List<AclEntry> spec) {
        return spec.stream().map(AclEntry::getScope).collect(Collectors.toSet());
    }
}
