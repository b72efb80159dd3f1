package io.varve.client.api;

import com.google.protobuf.ByteString;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.TrashItem;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Chooses what a restore brings back. For a directory that is what one removal took, and not all that was ever removed
 * from it: an old lock file or a database's old journal would do harm.
 */
public final class TrashSelection {
    /** After so long a pause a process is taken to have begun another removal. */
    private static final Duration LONGEST_PAUSE = Duration.ofMinutes(1);

    private final ClusterPath path;
    private final ByteString pathBytes;
    /** Newest first. */
    private final List<TrashedName> names;

    /** The names are those at and below the path. */
    public TrashSelection(ClusterPath path, List<TrashedName> names) {
        this.path = path;
        pathBytes = path.toBytes().substring(1);
        // The cluster's numbers give the true order, whatever the clocks said. Times only place those from .Trash.
        Map<Long, Long> placedNanos = new HashMap<>();
        long latest = 0;
        for (TrashItem item : names.stream()
                .filter(name -> name.moved() == null)
                .map(TrashedName::item)
                .sorted(Comparator.comparingLong(TrashItem::getId))
                .toList()) {
            latest = Math.max(latest, item.getRemovedNanos());
            placedNanos.put(item.getId(), latest);
        }
        Comparator<TrashItem> byAge = Comparator.<TrashItem>comparingLong(
                        item -> placedNanos.getOrDefault(item.getId(), item.getRemovedNanos()))
                .thenComparingLong(TrashItem::getId);
        // A directory in .Trash comes back in one piece.
        this.names = names.stream()
                .filter(name -> name.moved() == null || name.moved().whole() || isAtPath(name))
                .sorted(Comparator.comparing(TrashedName::item, byAge.reversed()))
                .toList();
    }

    public int size() {
        return names.size();
    }

    /**
     * What was at the path last. If a directory is there now, or nothing was, it is what the last removal took from below.
     */
    public List<TrashedName> latest(boolean directoryIsThere) {
        return names.stream()
                .filter(name -> !directoryIsThere && isAtPath(name))
                .findFirst()
                .or(() -> names.stream().filter(this::isWanted).findFirst())
                .map(this::removedWith)
                .orElse(List.of());
    }

    /** The version of the path that had this inode. */
    public List<TrashedName> version(long inode) throws FsException {
        return removedWith(names.stream()
                .filter(name -> isAtPath(name) && name.item().getInode() == inode)
                .findFirst()
                .orElseThrow(() ->
                        FsException.of(Code.ENOENT, "The trash holds no version of %s with inode %d.", path, inode)));
    }

    /** The last version of every name that was removed since then, by anyone. */
    public List<TrashedName> since(long timeNanos) {
        return newestOfEach(names.stream()
                .filter(name -> isWanted(name) && name.item().getRemovedNanos() >= timeNanos)
                .toList());
    }

    private List<TrashedName> removedWith(TrashedName last) {
        if (isAtPath(last) && (!last.isDirectory() || last.moved() != null)) {
            return List.of(last);
        }
        List<TrashedName> together = new ArrayList<>();
        long reachedNanos = last.item().getRemovedNanos();
        for (TrashedName name : names.subList(names.indexOf(last), names.size())) {
            if (name.item().getRemoval() == last.item().getRemoval() && isWanted(name)) {
                if (reachedNanos - name.item().getRemovedNanos() > LONGEST_PAUSE.toNanos()) {
                    break;
                }
                together.add(name);
                reachedNanos = name.item().getRemovedNanos();
            }
        }
        return newestOfEach(together);
    }

    /** Without what lay in an earlier directory of the same path. */
    private static List<TrashedName> newestOfEach(List<TrashedName> newestFirst) {
        Map<Map.Entry<ByteString, Long>, TrashedName> chosen = new LinkedHashMap<>();
        Set<Long> superseded = new HashSet<>();
        for (TrashedName name : newestFirst) {
            // Paths with a gap can be equal for different directories.
            Map.Entry<ByteString, Long> place = Map.entry(
                    name.item().getPath(), name.item().getHasGap() ? name.item().getDirectory() : 0);
            if (superseded.contains(name.item().getDirectory()) || chosen.putIfAbsent(place, name) != null) {
                superseded.add(name.item().getInode());
            }
        }
        return List.copyOf(chosen.values());
    }

    /** What a rename has replaced comes back only if it is asked for by name. */
    private boolean isWanted(TrashedName name) {
        return !name.item().getReplaced() || isAtPath(name);
    }

    private boolean isAtPath(TrashedName name) {
        return name.item().getPath().equals(pathBytes);
    }
}
