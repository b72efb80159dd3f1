package io.varve.cli.fs;

import com.google.protobuf.ByteString;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.meta.Modes;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import org.jspecify.annotations.Nullable;

/** A path in the cluster or on this machine, with what was there when it was looked up: one end of a copy. */
interface Place {
    /** What {@code -p} preserves, and the rest of what a copy must know. The mode has its type bits. */
    record Facts(
            long identity,
            int mode,
            int uid,
            int gid,
            long size,
            long atimeNanos,
            long mtimeNanos,
            int links,
            long device) {
        boolean sameContentAs(Facts other) {
            return identity == other.identity && size == other.size && mtimeNanos == other.mtimeNanos;
        }
    }

    interface Visitor {
        void visit(Place child) throws IOException;
    }

    /** A file being written; it is durable once closed. */
    interface Sink extends Closeable {
        void write(ByteBuffer bytes) throws IOException;

        /** Leaves a hole. */
        void skip(long bytes) throws IOException;
    }

    /** A file being read, which knows where its holes are. */
    interface SparseChannel extends ReadableByteChannel {
        /** Moves past the hole that comes next, and returns its length; zero where data comes next. */
        long skipHole() throws IOException;
    }

    /** The path as the user would write it. */
    String shown();

    ByteString name();

    /** Null if nothing is there. */
    @Nullable
    Facts facts();

    /** Null for a local path that leads into no mount. */
    @Nullable
    ClusterPath inCluster() throws IOException;

    default boolean exists() {
        return facts() != null;
    }

    default boolean isDirectory() {
        Facts facts = facts();
        return facts != null && Modes.isDirectory(facts.mode());
    }

    Place lookAgain() throws IOException;

    Place parent() throws IOException;

    Place child(ByteString name) throws IOException;

    void forEachChild(Visitor visitor) throws IOException;

    ReadableByteChannel read() throws IOException;

    ByteString linkTarget() throws IOException;

    /** Fails if the name is taken. */
    Sink create(int permissions) throws IOException;

    void makeLink(ByteString target) throws IOException;

    /** Becomes another name of a file at the same end of the copy. */
    void makeHardLink(Place existing) throws IOException;

    Place makeDirectory(int permissions) throws IOException;

    /** As far as the user may give files away. Like the two below, it follows no symlink. */
    void setOwner(int uid, int gid) throws IOException;

    void setPermissions(int permissions) throws IOException;

    void setTimes(long atimeNanos, long mtimeNanos) throws IOException;

    /** Atomically, within its directory. */
    void renameTo(ByteString name, boolean replace) throws IOException;

    /** Makes a directory's entries durable. */
    void sync() throws IOException;

    /** Removes a file or an empty directory. */
    void delete() throws IOException;
}
