package io.varve.client.mirror;

import com.google.common.collect.Range;
import com.google.common.collect.Sets;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Compares a source with its copy by reading both: names, types, hard links, owners, modes, times, xattrs, ACLs, and if
 * asked bytes and holes. It shares no code with what made the copy. Its methods are steps of one {@link Walk}.
 */
final class TreeComparison {
    private static final int STEP_BYTES = 1 << 20;
    private static final Comparator<ByteString> BYTE_ORDER = ByteString.unsignedLexicographicalComparator();

    private final VarveFs source;
    private final VarveFs target;
    private final Walk walk;
    private final MirrorMeter meter;
    private final boolean content;
    private final Mismatches mismatches;
    /** Of files with several names: each one's inode on the other side. */
    private final Map<Long, Long> copies = new ConcurrentHashMap<>();

    private final Map<Long, Long> originals = new ConcurrentHashMap<>();

    interface Mismatches {
        /** Throwing ends the comparison. */
        void found(ClusterPath path, String what) throws FsException;
    }

    /** @param content compare the bytes of files too, and count all that is compared */
    TreeComparison(
            VarveFs source, VarveFs target, Walk walk, MirrorMeter meter, boolean content, Mismatches mismatches) {
        this.source = source;
        this.target = target;
        this.walk = walk;
        this.meter = meter;
        this.content = content;
        this.mismatches = mismatches;
    }

    /** A name and all below it. Null is a name that is absent. */
    void tree(ClusterPath path, @Nullable Stat original, @Nullable Stat copy) throws FsException {
        if (!inode(path, original, copy) || original == null || copy == null) {
            return;
        }
        if (original.isDirectory()) {
            walk.add(() -> naming(path, () -> entries(path, original, copy, ByteString.EMPTY)));
        } else if (content && original.isRegular() && original.size() > 0) {
            walk.add(() ->
                    naming(path, () -> bytes(path, original, copy, List.of(Range.closedOpen(0L, original.size())))));
        }
    }

    /** One name's attributes. Returns whether what the two hold can be compared. */
    boolean inode(ClusterPath path, @Nullable Stat original, @Nullable Stat copy) throws FsException {
        if (original == null || copy == null) {
            if (original != null || copy != null) {
                mismatches.found(path, original == null ? "only in the target" : "missing in the target");
            }
            return false;
        }
        meter.add(content ? 1 : 0, 0);
        Attributes a = original.attributes();
        Attributes b = copy.attributes();
        if (((a.getMode() ^ b.getMode()) & Modes.TYPE) != 0) {
            mismatches.found(path, "type differs");
            return false;
        }
        boolean sameSize = original.isDirectory() || a.getSize() == b.getSize();
        require(path, "size", sameSize);
        require(path, "mode", a.getMode() == b.getMode());
        require(path, "owner", a.getUid() == b.getUid() && a.getGid() == b.getGid());
        require(path, "time", a.getMtimeNanos() == b.getMtimeNanos() && a.getAtimeNanos() == b.getAtimeNanos());
        require(path, "device", a.getDevice() == b.getDevice());
        require(path, "symlink", a.getSymlinkTarget().equals(b.getSymlinkTarget()));
        require(path, "allocated size", !sameSize || !original.isRegular() || a.getAllocated() == b.getAllocated());
        if (!original.isDirectory() && (a.getLinks() > 1 || b.getLinks() > 1)) {
            long from = InodeNumbers.live(original.inode());
            long to = InodeNumbers.live(copy.inode());
            boolean sameCopy = copies.computeIfAbsent(from, first -> to) == to;
            require(path, "hard link", originals.computeIfAbsent(to, first -> from) == from && sameCopy);
        }
        if (a.getHasXattrs() || b.getHasXattrs()) {
            walk.add(() -> naming(
                    path,
                    () -> require(
                            path, "an xattr or ACL", xattrs(source, original).equals(xattrs(target, copy)))));
        }
        return sameSize;
    }

    /** The bytes and holes of two files of the same size, within the ranges. */
    void bytes(ClusterPath path, Stat original, Stat copy, List<Range<Long>> ranges) throws FsException {
        try (VarveFile a = source.open(original.handle(), Access.READ);
                VarveFile b = target.open(copy.handle(), Access.READ)) {
            for (Range<Long> range : ranges) {
                long end = range.upperEndpoint();
                a.stopReadAheadAt(end);
                b.stopReadAheadAt(end);
                for (long at = range.lowerEndpoint(); at < end; ) {
                    long data = Math.min(end, seek(a, at, false));
                    long hole = data == end ? end : Math.min(end, seek(a, data, true));
                    if (data != Math.min(end, seek(b, at, false))
                            || (data < end && hole != Math.min(end, seek(b, data, true)))) {
                        mismatches.found(path, "holes differ from byte " + at);
                        return;
                    }
                    long differs = firstDifference(a, b, data, hole);
                    if (differs >= 0) {
                        mismatches.found(path, "content differs at byte " + differs);
                        return;
                    }
                    at = hole;
                }
            }
        }
    }

    /** Adds the path to a failure to read. */
    static void naming(ClusterPath path, Walk.Step step) throws FsException {
        try {
            step.run();
        } catch (FsException e) {
            throw e.code() == Code.EINVAL
                    ? e
                    : FsException.of(e.code(), "%s: %s", Quoting.of(path.toBytes()), e.getMessage());
        }
    }

    /** Compares as far as both pages reach, and leaves the rest to another step. */
    private void entries(ClusterPath path, Stat original, Stat copy, ByteString after) throws FsException {
        DirectoryPage a = source.list(original.handle(), after, true);
        DirectoryPage b = target.list(copy.handle(), after, true);
        Optional<ByteString> reach = Stream.of(a, b)
                .filter(page -> !page.last())
                .map(page -> page.entries().get(page.entries().size() - 1).name())
                .min(BYTE_ORDER);
        reach.ifPresent(last -> walk.add(() -> naming(path, () -> entries(path, original, copy, last))));
        Map<ByteString, Stat> originalEntries = byName(a);
        Map<ByteString, Stat> copiedEntries = byName(b);
        for (ByteString name : Sets.union(originalEntries.keySet(), copiedEntries.keySet())) {
            if (reach.isEmpty() || BYTE_ORDER.compare(name, reach.get()) <= 0) {
                tree(path.child(name), originalEntries.get(name), copiedEntries.get(name));
            }
        }
    }

    private static Map<ByteString, Stat> byName(DirectoryPage page) throws FsException {
        Map<ByteString, Stat> stats = new LinkedHashMap<>();
        for (DirectoryEntry entry : page.entries()) {
            if (entry.stat() == null) {
                throw FsException.of(Code.EACCES, "Permission denied.");
            }
            stats.put(entry.name(), entry.stat());
        }
        return stats;
    }

    private static Map<ByteString, Optional<ByteString>> xattrs(VarveFs fs, Stat inode) throws FsException {
        Map<ByteString, Optional<ByteString>> values = new HashMap<>();
        for (ByteString name : fs.listXattrs(inode.handle())) {
            values.put(name, Optional.ofNullable(fs.getXattr(inode.handle(), name)));
        }
        return values;
    }

    /** As lseek(2), but the file's size where there is no more data. */
    private static long seek(VarveFile file, long offset, boolean hole) throws FsException {
        Attributes attributes = file.statAtOpen().attributes();
        if (attributes.getAllocated() == attributes.getSize()) {
            return hole ? attributes.getSize() : offset;
        }
        try {
            return file.seek(offset, hole);
        } catch (FsException e) {
            if (e.code() != Code.ENXIO) {
                throw e;
            }
            return attributes.getSize();
        }
    }

    /** Negative if there is none. */
    private long firstDifference(VarveFile a, VarveFile b, long start, long end) throws FsException {
        ByteBuffer original = ByteBuffer.allocate((int) Math.min(STEP_BYTES, end - start));
        ByteBuffer copy = ByteBuffer.allocate(original.capacity());
        for (long at = start; at < end; at += STEP_BYTES) {
            int length = (int) Math.min(STEP_BYTES, end - at);
            Waits.await(meter.reserve(length));
            a.read(at, original.clear().limit(length), VarveFile.STREAM_LAG);
            b.read(at, copy.clear().limit(length), VarveFile.STREAM_LAG);
            meter.add(0, content ? length : 0);
            int mismatch = original.flip().mismatch(copy.flip());
            if (mismatch >= 0) {
                return at + mismatch;
            }
        }
        return -1;
    }

    private void require(ClusterPath path, String what, boolean same) throws FsException {
        if (!same) {
            mismatches.found(path, what + " differs");
        }
    }
}
