package io.varve.meta.namespace;

import com.google.common.collect.Lists;
import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.Past;
import io.varve.meta.store.PagedMap;
import io.varve.meta.store.Records;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.Place;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** One side of a difference: a directory and all below it, at one time and as one caller may see it. It serves one request. */
final class ComparedTree {
    /** In inodes, names and pages read. A large page counts as several. */
    private static final int WORK_PER_REQUEST = 4096;

    private static final int BYTES_PER_WORK = 1024;

    final Past past;
    final long top;

    private final int snapshot;
    private final Caller caller;
    private final MetaReply.Builder reply;
    private final Map<Long, Directory> inside = new HashMap<>();
    private final Set<Long> outside = new HashSet<>();
    private int work;

    /**
     * A name of an inode.
     *
     * @param key orders the inode's names, and is never empty
     */
    record HardLink(long directory, ByteString name, ByteString key) {}

    private static final class Directory {
        final long id;
        final Inode inode;
        final @Nullable Directory parent;

        /** Its index in the reply, once it is there. */
        int place = -1;

        Directory(long id, Inode inode, @Nullable Directory parent) {
            this.id = id;
            this.inode = inode;
            this.parent = parent;
        }
    }

    ComparedTree(MetaState state, Handle top, Caller caller, MetaReply.Builder reply) throws FsException {
        past = SnapshotPaths.view(state, top) instanceof Past shown ? shown : state.present();
        snapshot = InodeNumbers.snapshotOf(top.getInode());
        this.top = InodeNumbers.live(top.getInode());
        this.caller = caller;
        this.reply = reply;
        inside.put(this.top, new Directory(this.top, past.require(this.top), null));
    }

    Inode topInode() {
        return past.existing(top);
    }

    /** Whether the two have done as much as one request should. Only the search for one inode's name goes on past that. */
    static boolean areSpent(@Nullable ComparedTree before, ComparedTree after) {
        return after.work + (before == null ? 0 : before.work) >= WORK_PER_REQUEST;
    }

    int work() {
        return work;
    }

    void countWork() {
        work++;
    }

    /** This tree's pages, with those left empty that the other has too. */
    Records pagesNotIn(@Nullable ComparedTree other) {
        Records pages = other == null ? past : past.pagesNotIn(other.past);
        return number -> {
            ByteString page = pages.get(number);
            work += page == null ? 0 : 1 + page.size() / BYTES_PER_WORK;
            return page;
        };
    }

    /** An owner may compare it whatever its mode, so that a mistaken chmod can be found and undone. Opening goes by the mode. */
    boolean mayRead(Inode inode) {
        int wanted = Permissions.READ | (Modes.isDirectory(inode.getMode()) ? Permissions.EXECUTE : 0);
        return caller.getUid() == inode.getUid() || Permissions.allows(inode, caller, wanted);
    }

    /** Whether the directory is the top or lies below it. */
    boolean holds(long directory) {
        Map<Long, Inode> climbed = new LinkedHashMap<>();
        long at = directory;
        while (!inside.containsKey(at)) {
            // An ancestor that has been pruned lay outside every snapshot.
            Inode inode = outside.contains(at) ? null : past.find(at);
            if (inode == null || inode.getParent() == at) {
                outside.add(at);
                outside.addAll(climbed.keySet());
                return false;
            }
            work++;
            climbed.put(at, inode);
            at = inode.getParent();
        }
        for (Map.Entry<Long, Inode> step : Lists.reverse(List.copyOf(climbed.entrySet()))) {
            Inode inode = step.getValue();
            inside.put(step.getKey(), new Directory(step.getKey(), inode, inside.get(inode.getParent())));
        }
        return true;
    }

    boolean holds(HardLink link, long id) {
        return holds(link.directory())
                && DirectoryName.boundTo(past, directory(link.directory()).inode, link.name()) == id;
    }

    /** The first of the inode's names, in this tree or not, that comes after the key and passes the test. */
    @Nullable
    HardLink findLink(Inode inode, ByteString after, Predicate<HardLink> test) {
        HardLink first = new HardLink(inode.getParent(), inode.getName(), ByteString.copyFrom(new byte[1]));
        if (after.isEmpty() && test.test(first)) {
            return first;
        }
        List<HardLink> found = new ArrayList<>();
        PagedMap.scan(past, inode.getOtherLinks(), PagedMap.successor(after.toByteArray()), entry -> {
            work++;
            ByteString key = ByteString.copyFrom(entry.key());
            HardLink link = new HardLink(Longs.fromByteArray(entry.key()), key.substring(Long.BYTES), key);
            return !(test.test(link) && found.add(link));
        });
        return found.isEmpty() ? null : found.get(0);
    }

    @Nullable
    HardLink firstLinkInside(Inode inode) {
        return findLink(inode, ByteString.EMPTY, link -> holds(link.directory()));
    }

    /** Adds a name in this tree to the reply, with the directories above it, and returns its index there. */
    int place(HardLink link, long id, Inode inode) throws FsException {
        Directory parent = directory(link.directory());
        Deque<Directory> path = new ArrayDeque<>();
        for (Directory at = parent; at != null && at.place < 0; at = at.parent) {
            work++;
            path.push(at);
        }
        for (Directory at : path) {
            if (!mayRead(at.inode)) {
                throw FsException.of(Code.EACCES, "%s: Permission denied.", Quoting.of(pathOf(at)));
            }
            at.place = at.parent == null ? placeTop() : add(at.id, at.inode, at.inode.getName(), at.parent.place);
        }
        return add(id, inode, link.name(), parent.place);
    }

    int placeTop() {
        return add(top, topInode(), ByteString.EMPTY, -1);
    }

    /** Adds an inode to the reply and returns its index there. A negative parent is left unset. */
    int add(long id, Inode inode, ByteString name, int parent) {
        Place.Builder place = Place.newBuilder().setName(name).setReplication(inode.getReplication());
        if (parent >= 0) {
            place.setParent(parent);
        }
        if (inode.hasPolicy()) {
            place.setOwnPolicy(inode.getPolicy());
        }
        if (inode.hasBelow() && mayRead(inode)) {
            place.setNameQuota(inode.getBelow().getNameQuota())
                    .setByteQuota(inode.getBelow().getByteQuota());
        }
        reply.getDifferenceBuilder().addPlaces(place);
        reply.addInodes(Replies.attributes(InodeNumbers.inSnapshot(snapshot, id), inode).toBuilder()
                .setReadOnly(snapshot != 0)
                .clearParent());
        return reply.getInodesCount() - 1;
    }

    private Directory directory(long id) {
        return Objects.requireNonNull(inside.get(id), "A directory is not in the tree.");
    }

    private static ByteString pathOf(Directory directory) {
        Deque<ByteString> parts = new ArrayDeque<>();
        for (Directory at = directory; at.parent != null; at = at.parent) {
            parts.push(at.inode.getName());
            parts.push(ByteString.copyFromUtf8("/"));
        }
        parts.push(ByteString.copyFromUtf8("."));
        return ByteString.copyFrom(parts);
    }
}
