package io.varve.meta.namespace;

import com.google.protobuf.ByteString;
import io.varve.meta.state.InodeView;
import io.varve.meta.stored.Inode;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import java.util.List;

/** Inodes as clients see them. */
final class Replies {
    private Replies() {}

    static MetaReply.Builder about(InodeView inodes, List<Long> ids) {
        MetaReply.Builder reply = MetaReply.newBuilder();
        ids.stream().distinct().forEach(id -> reply.addInodes(attributes(id, inodes.existing(id))));
        return reply;
    }

    static MetaReply.Builder about(long id, Inode inode) {
        return MetaReply.newBuilder().addInodes(attributes(id, inode));
    }

    static Attributes attributes(long id, Inode inode) {
        return Attributes.newBuilder()
                .setHandle(Handle.newBuilder().setInode(id))
                .setMode(inode.getMode())
                .setUid(inode.getUid())
                .setGid(inode.getGid())
                .setLinks(inode.getLinks())
                .setSize(inode.getSize())
                .setAllocated(inode.getAllocated())
                .setAtimeNanos(inode.getAtimeNanos())
                .setMtimeNanos(inode.getMtimeNanos())
                .setCtimeNanos(inode.getCtimeNanos())
                .setDevice(inode.getDevice())
                .setSymlinkTarget(Modes.isSymlink(inode.getMode()) ? inode.getContent() : ByteString.EMPTY)
                .setVersion(inode.getVersion())
                .setGeneration(inode.getGeneration())
                .setReplication(inode.getReplication())
                .setHasXattrs(!inode.getXattrs().isEmpty()
                        || !inode.getAccessAcl().isEmpty()
                        || !inode.getDefaultAcl().isEmpty())
                .setParent(Modes.isDirectory(inode.getMode()) ? inode.getParent() : 0)
                .build();
    }
}
