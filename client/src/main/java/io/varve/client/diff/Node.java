package io.varve.client.diff;

import com.google.protobuf.ByteString;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Place;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A name in one of the two trees of a difference, or that tree's top. */
public final class Node {
    final Place place;
    private final @Nullable Node parent;
    private final Stat stat;

    Node(@Nullable Node parent, Place place, Stat stat) {
        this.parent = parent;
        this.place = place;
        this.stat = stat;
    }

    /** Null for the top. */
    public @Nullable Node parent() {
        return parent;
    }

    public ByteString name() {
        return place.getName();
    }

    public Stat stat() {
        return stat;
    }

    /** The inode's number, which is the same in both trees. */
    public long id() {
        return InodeNumbers.live(stat.inode());
    }

    /** From the top, which is itself {@link ClusterPath#ROOT}. */
    public ClusterPath path() {
        Deque<ByteString> names = new ArrayDeque<>();
        for (Node at = this; at.parent != null; at = at.parent) {
            names.push(at.name());
        }
        return new ClusterPath(List.copyOf(names));
    }

    /** Of anything but the top. */
    Node directory() {
        return Objects.requireNonNull(parent);
    }

    /** The same inode under a name in another directory. */
    Node in(@Nullable Node directory, ByteString name) {
        return new Node(directory, place.toBuilder().setName(name).build(), stat);
    }
}
