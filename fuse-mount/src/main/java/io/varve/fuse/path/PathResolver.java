package io.varve.fuse.path;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.fuse.core.Call;
import io.varve.fuse.core.Namespace;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Capability;
import io.varve.protocol.wire.Handle;
import java.nio.charset.StandardCharsets;

/**
 * Resolves libfuse 2's paths, in which each character is a byte, to inodes. It does so as the mounting user, since the
 * kernel has already checked the caller's right to walk the path, or started from a directory that the caller had open.
 */
final class PathResolver {
    private final VarveFs fs;
    private final Handle root;

    PathResolver(VarveFs fs, Handle root) {
        this.fs = fs;
        this.root = root;
    }

    static ByteString bytes(String text) {
        return ByteString.copyFrom(text, StandardCharsets.ISO_8859_1);
    }

    static ByteString name(String path) {
        return bytes(path.substring(path.lastIndexOf('/') + 1));
    }

    /**
     * With libfuse 2 the kernel checks modes but not ACLs, so the server does the check for any inode that may have an
     * ACL.
     */
    static VarveFs guarding(Stat inode, Call call) {
        return inode.attributes().getHasXattrs() && !call.has(Capability.DAC_OVERRIDE) ? call.checkedFs() : call.fs();
    }

    Stat stat(String path) throws FsException {
        return walk(ClusterPath.of(bytes(path)));
    }

    Handle handle(String path) throws FsException {
        return stat(path).handle();
    }

    Handle parent(String path) throws FsException {
        return walk(ClusterPath.of(bytes(path)).parent()).handle();
    }

    /** Resolves the last component as the caller, since this is a step of the kernel's own path walk. */
    Stat lookup(Call call, String path) throws FsException {
        ClusterPath wanted = ClusterPath.of(bytes(path));
        Stat parent = walk(wanted.parent());
        return wanted.isRoot() ? parent : Namespace.lookup(guarding(parent, call), parent.handle(), wanted.name());
    }

    private Stat walk(ClusterPath path) throws FsException {
        Stat reached = null;
        for (ByteString name : path.names()) {
            reached = Namespace.lookup(fs, reached == null ? root : reached.handle(), name);
        }
        return reached == null ? fs.stat(root) : reached;
    }
}
