package io.varve.meta.namespace;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import io.varve.meta.apply.Machine;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Failure;
import io.varve.protocol.wire.Inodes;
import io.varve.protocol.wire.KeepTrash;
import io.varve.protocol.wire.Link;
import io.varve.protocol.wire.Make;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Names;
import io.varve.protocol.wire.Remove;
import io.varve.protocol.wire.RemoveTree;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SnapshotChange;
import io.varve.protocol.wire.TakeFromTrash;
import io.varve.protocol.wire.TrashItem;
import io.varve.protocol.wire.TrashOptions;
import io.varve.protocol.wire.TrashPage;
import io.varve.protocol.wire.TrashQuery;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A state machine that is driven by paths, as one user at a time. Files have one copy. */
final class TrashMachine implements AutoCloseable {
    static final long DAY = Duration.ofDays(1).toSeconds();

    final Machine machine = new Machine();
    final MetaState state = machine.state;
    Caller caller = Machine.ROOT_USER;

    private final long chunk = machine.allocate();
    private long written;

    TrashMachine() throws FsException {}

    static Names names(String path) {
        return Names.newBuilder()
                .addAllNames(Splitter.on('/')
                        .omitEmptyStrings()
                        .splitToStream(path)
                        .map(ByteString::copyFromUtf8)
                        .toList())
                .build();
    }

    TrashMachine as(int uid) {
        caller = Caller.newBuilder().setUid(uid).setGid(uid).build();
        return this;
    }

    /** Zero if it is absent. */
    long id(String path) {
        long id = Limits.ROOT_INODE;
        for (ByteString name : names(path).getNamesList()) {
            id = Delegating.boundTo(state.inodes, TreeRemoval.name(id, name));
        }
        return id;
    }

    Inode inode(String path) {
        return state.inodes.existing(id(path));
    }

    Name name(String path) {
        int slash = path.lastIndexOf('/');
        return Machine.name(id(path.substring(0, slash)), path.substring(slash + 1));
    }

    MetaReply change(MetaRequest.Builder request) throws FsException {
        return machine.change(request.setCaller(caller));
    }

    void mkdir(String path, int permissions) throws FsException {
        change(MetaRequest.newBuilder()
                .setMake(Make.newBuilder().setName(name(path)).setMode(Modes.DIRECTORY | permissions)));
    }

    long create(String path, int permissions, long bytes) throws FsException {
        change(MetaRequest.newBuilder()
                .setMake(Make.newBuilder().setName(name(path)).setMode(Modes.REGULAR | permissions)));
        if (bytes > 0) {
            write(id(path), 0, bytes);
        }
        return id(path);
    }

    void write(long file, long offset, long bytes) throws FsException {
        written += bytes;
        machine.change(Machine.commit(file, offset, bytes, chunk, written - bytes));
    }

    void link(String existing, String path) throws FsException {
        change(MetaRequest.newBuilder()
                .setLink(Link.newBuilder()
                        .setTarget(Machine.handle(id(existing)))
                        .setName(name(path))));
    }

    void remove(String path) throws FsException {
        change(MetaRequest.newBuilder()
                .setRemove(Remove.newBuilder()
                        .setName(name(path))
                        .setDirectory(Modes.isDirectory(inode(path).getMode()))));
    }

    void removeTree(String path, TrashOptions.Builder options) throws FsException {
        RemoveTree.Builder tree = RemoveTree.newBuilder().setTop(name(path)).setTrash(options);
        tree.setPlanned(TreeRemovalPlanner.plan(state, caller, tree.build(), (name, reason) -> {}));
        change(MetaRequest.newBuilder().setRemoveTree(tree));
    }

    void rename(String from, String to) throws FsException {
        change(MetaRequest.newBuilder()
                .setRename(Rename.newBuilder().setFrom(name(from)).setTo(name(to))));
    }

    void set(String path, SetAttributes.Builder change) throws FsException {
        change(MetaRequest.newBuilder().setSetAttributes(change.setInode(Machine.handle(id(path)))));
    }

    void keep(String path, long seconds) throws FsException {
        change(MetaRequest.newBuilder()
                .setKeepTrash(KeepTrash.newBuilder()
                        .setDirectory(Machine.handle(id(path)))
                        .setSeconds(seconds)));
    }

    void snapshot(String path, String oldName, String newName) throws FsException {
        change(MetaRequest.newBuilder()
                .setSnapshot(SnapshotChange.newBuilder()
                        .setDirectory(Machine.handle(id(path)))
                        .setOldName(ByteString.copyFromUtf8(oldName))
                        .setNewName(ByteString.copyFromUtf8(newName))));
    }

    List<TrashItem> list(String path) throws FsException {
        TrashQuery.Builder query = TrashQuery.newBuilder().setPath(names(path));
        List<TrashItem> items = new ArrayList<>();
        TrashPage page;
        do {
            page = TrashQuestions.list(state, caller, query.build()).getTrashPage();
            items.addAll(page.getItemsList());
            query.setFrom(page.getNext());
        } while (page.hasNext());
        return items;
    }

    List<String> paths(String path) throws FsException {
        return list(path).stream()
                .map(item -> "/" + item.getPath().toStringUtf8())
                .toList();
    }

    Code restore(TrashItem item, String to) throws FsException {
        TakeFromTrash.Builder take = TakeFromTrash.newBuilder();
        take.addItemsBuilder().setId(item.getId()).setDestination(name(to));
        return codeOf(item, change(MetaRequest.newBuilder().setRestoreTrash(take)));
    }

    Code restoreInPlace(TrashItem item, String to) throws FsException {
        TakeFromTrash.Builder take = TakeFromTrash.newBuilder();
        take.addItemsBuilder()
                .setId(item.getId())
                .setDestination(name(to))
                .setInPlace(true)
                .setWithMtime(true);
        return codeOf(item, change(MetaRequest.newBuilder().setRestoreTrash(take)));
    }

    Code empty(TrashItem item) throws FsException {
        TakeFromTrash.Builder take = TakeFromTrash.newBuilder();
        take.addItemsBuilder().setId(item.getId());
        return codeOf(item, change(MetaRequest.newBuilder().setEmptyTrash(take)));
    }

    /** Does what the leader would by then. */
    void pass(long seconds) {
        machine.nowNanos += TimeUnit.SECONDS.toNanos(seconds);
        machine.apply(Command.newBuilder().setExpireTrash(TimeUnit.SECONDS.toNanos(Math.max(0, seconds))));
        while (!state.trash.expired(0, 1).isEmpty()) {
            machine.apply(Command.newBuilder().setExpireTrash(0));
        }
        machine.apply(Command.newBuilder()
                .setFreeOrphans(Inodes.newBuilder().addAllInodes(state.inodes.orphansAfter(0, Integer.MAX_VALUE))));
    }

    @Override
    public void close() {
        machine.close();
    }

    private static Code codeOf(TrashItem item, MetaReply reply) {
        return reply.getTrashOutcome()
                .getRefusalsOrDefault(item.getId(), Failure.getDefaultInstance())
                .getCode();
    }
}
