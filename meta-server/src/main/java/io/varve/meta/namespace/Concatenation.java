package io.varve.meta.namespace;

import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Concat;
import io.varve.protocol.wire.Event;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.Name;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;

/** Moves whole files to the end of another. It is one change, so it happens wholly or not at all, and only once. */
public final class Concatenation {
    private final Context context;
    private final long targetId;
    private final Inode target;
    private final Predicate<Extent> hasCopies;
    /** By inode, in order. */
    private final Map<Long, DirectoryName> parts = new LinkedHashMap<>();

    private final List<Extent> extents = new ArrayList<>();
    /** The bytes that come from each directory, in the target's copies. */
    private final Map<Long, Long> bytesFrom = new TreeMap<>();

    private long end;

    private Concatenation(Context context, Handle handle) throws FsException {
        this.context = context;
        targetId = handle.getInode();
        target = OpenFiles.writable(context.inodes(), handle);
        hasCopies = ChunkChanges.hasCopiesFor(context.state(), target, /* countDamaged= */ true);
        end = target.getSize();
    }

    public static Plan decide(Context context, Concat request) throws FsException {
        FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "Concat");
        if (request.getPartsCount() == 0 || request.getPartsCount() > Limits.CONCAT_PARTS) {
            throw FsException.of(Code.EINVAL, "A concat takes from 1 to %d parts.", Limits.CONCAT_PARTS);
        }
        Concatenation change = new Concatenation(context, request.getTarget());
        if (change.target.getLinks() == 0) {
            throw DirectoryName.noSuchFile();
        }
        for (Name part : request.getPartsList()) {
            try {
                change.add(DirectoryName.find(context.inodes(), part, context.caller()));
            } catch (FsException e) {
                throw FsException.of(e.code(), "Part %d: %s", change.parts.size() + 1, e.getMessage());
            }
        }
        return change.plan();
    }

    private void add(DirectoryName name) throws FsException {
        Inode part = OpenFiles.requireRegular(name.requirePresent());
        if (name.id() == targetId || parts.containsKey(name.id())) {
            throw FsException.of(Code.EINVAL, "It is the target, or is given twice.");
        }
        Permissions.require(part, context.caller(), Permissions.READ);
        Permissions.requireRemovable(name.directory(), part, context.caller());
        OpenFiles.requireRange(end, part.getSize());
        int room = Limits.CONCAT_EXTENTS - extents.size();
        for (Extent extent : ExtentMap.within(context.inodes(), part.getContent(), 0, part.getSize(), room + 1)) {
            if (!hasCopies.test(extent)) {
                throw FsException.of(
                        Code.EXDEV,
                        "It has fewer copies than the target's %d; give it those with 'varve fs -setrep -w' first.",
                        target.getReplication());
            }
            extents.add(ExtentMap.shifted(extent, end));
        }
        if (extents.size() > Limits.CONCAT_EXTENTS) {
            throw FsException.of(
                    Code.E2BIG,
                    "One concat moves at most %d extents; join fewer parts at a time.",
                    Limits.CONCAT_EXTENTS);
        }
        end += part.getSize();
        // With another link, the part's bytes stay charged where they are.
        bytesFrom.merge(
                part.getLinks() == 1 ? name.directoryId() : 0, part.getAllocated() * Usage.copies(target), Long::sum);
        parts.put(name.id(), name);
    }

    private Plan plan() throws FsException {
        Usage.requireRoomToGather(context.inodes(), target.getParent(), bytesFrom);
        Set<Long> touched = new LinkedHashSet<>(List.of(targetId));
        touched.addAll(parts.keySet());
        // Other clients' unsaved writes belong in the result, so each in turn is made to commit.
        long leased = touched.stream()
                .filter(id -> !List.of(0L, context.session())
                        .contains(context.state().sessions.writeLeaseHolder(id)))
                .findFirst()
                .orElse(0L);
        parts.values().forEach(name -> touched.add(name.directoryId()));
        return new Plan(List.copyOf(touched), leased, this::apply);
    }

    private MetaReply.Builder apply() {
        parts.forEach((id, name) -> {
            ContentChanges.noteSharing(context, id, context.inodes().existing(id), target);
            Watching.named(context, Event.Kind.DELETE, name, id);
            NameChanges.unlink(context, name);
            // Whatever a writer still added would be lost with the part, so it gets an error instead.
            if (context.inodes().existing(id).getLinks() == 0) {
                ContentChanges.fence(context, id);
            }
        });
        Inode.Builder whole = target.toBuilder().setSize(end);
        ContentChanges.replace(context, whole, target.getSize(), end, extents);
        return ContentChanges.finish(context, targetId, target, whole, context.nowNanos(), context.nowNanos());
    }
}
