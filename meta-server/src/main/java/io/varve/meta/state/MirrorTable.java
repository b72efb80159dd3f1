package io.varve.meta.state;

import com.google.protobuf.ByteString;
import io.varve.meta.stored.Superblock;
import io.varve.protocol.wire.MirrorTarget;
import io.varve.protocol.wire.StandingMirror;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The directories that mirrors fill, and the standing mirrors that this cluster runs. */
public final class MirrorTable {
    private final Map<Long, MirrorTarget> targets = new TreeMap<>();
    private final Map<Long, MirrorTarget> readOnly = new HashMap<>();
    private final Map<Key, StandingMirror> standing = new LinkedHashMap<>();

    private record Key(long directory, String cluster, ByteString path) {
        Key(long directory, StandingMirror mirror) {
            this(directory, mirror.getTargetCluster(), mirror.getTargetPath());
        }
    }

    MirrorTable(Superblock block) {
        block.getMirrorTargetsList().forEach(this::put);
        block.getStandingMirrorsList().forEach(this::put);
    }

    /** Until there is one, no call needs to look for a target. */
    public boolean hasReadOnly() {
        return !readOnly.isEmpty();
    }

    /** Null unless the directory is a target that has not been promoted. */
    public @Nullable MirrorTarget readOnly(long directory) {
        return readOnly.get(directory);
    }

    public @Nullable MirrorTarget target(long directory) {
        return targets.get(directory);
    }

    public List<MirrorTarget> targets() {
        return List.copyOf(targets.values());
    }

    public void put(MirrorTarget target) {
        targets.put(target.getDirectory(), target);
        readOnly.compute(target.getDirectory(), (directory, old) -> target.getPromoted() ? null : target);
    }

    /** The directory's standing mirror that has the same target as the given one. */
    public @Nullable StandingMirror standing(long directory, StandingMirror like) {
        return standing.get(new Key(directory, like));
    }

    public List<StandingMirror> standing() {
        return List.copyOf(standing.values());
    }

    public void put(StandingMirror mirror) {
        standing.put(new Key(mirror.getDirectory(), mirror), mirror);
    }

    public void remove(StandingMirror mirror) {
        standing.remove(new Key(mirror.getDirectory(), mirror));
    }

    /** For an inode that has been freed. A target that is read-only has a snapshot, and so is never one. */
    public void forget(long inode) {
        targets.remove(inode);
        standing.keySet().removeIf(key -> key.directory() == inode);
    }

    void save(Superblock.Builder block) {
        block.addAllMirrorTargets(targets.values()).addAllStandingMirrors(standing.values());
    }
}
