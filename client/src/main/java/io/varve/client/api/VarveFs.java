package io.varve.client.api;

import com.google.protobuf.ByteString;
import io.varve.client.model.Access;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.client.open.OpenInode;
import io.varve.client.session.Answer;
import io.varve.client.session.MetaCache;
import io.varve.client.session.MetaSession;
import io.varve.client.write.FileWriter;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.XattrNames;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.CheckAccess;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Events;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Link;
import io.varve.protocol.wire.ListDirectory;
import io.varve.protocol.wire.Make;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Open;
import io.varve.protocol.wire.Remove;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SetXattr;
import io.varve.protocol.wire.SnapshotChange;
import io.varve.protocol.wire.Space;
import io.varve.protocol.wire.Summary;
import io.varve.protocol.wire.Watch;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The file system by inode, as one user sees it. Each call is atomic, and is refused with the errno that its namesake
 * in POSIX has. A {@link Handle} comes from a {@link Stat}.
 */
public final class VarveFs {
    private static final ByteString DOT_DOT = ByteString.copyFromUtf8("..");

    private final VarveClient client;
    private final MetaSession session;
    private final Supplier<Caller> caller;
    private final boolean checked;

    VarveFs(VarveClient client, Supplier<Caller> caller) {
        this(client, caller, false);
    }

    private VarveFs(VarveClient client, Supplier<Caller> caller, boolean checked) {
        this.client = client;
        this.caller = caller;
        this.checked = checked;
        session = client.session;
    }

    /** A view whose look-ups and opens bypass the cache, so that the server checks the caller's permissions. */
    public VarveFs checked() {
        return new VarveFs(client, caller, true);
    }

    /** Of {@link Limits#ROOT_INODE} or {@link Limits#SYSTEM_ROOT_INODE}, the two handles that need no signature. */
    public static Handle rootHandle(long root) {
        return Handle.newBuilder().setInode(root).build();
    }

    /** ESTALE if the inode no longer exists. */
    public Stat stat(Handle inode) throws FsException {
        Stat cached = session.cache().stat(inode.getInode());
        return cached != null
                ? cached
                : session.ask(request().setGetAttributes(inode)).subject();
    }

    /** Null if the name is absent. ".." is understood. */
    public @Nullable Stat find(Handle directory, ByteString name) throws FsException {
        MetaCache.Found cached =
                checked || name.equals(DOT_DOT) ? null : session.cache().lookup(directory.getInode(), name);
        if (cached != null) {
            return cached.stat();
        }
        Answer answer = session.ask(request().setLookup(name(directory, name)));
        boolean absent = answer.reply().getBindingsCount() > 0
                && answer.reply().getBindings(0).getInode() == 0;
        return absent ? null : answer.subject();
    }

    /** Never waits: null unless the name and its attributes are both held under leases. */
    public @Nullable Stat findCached(Handle directory, ByteString name) {
        MetaCache.Found cached = session.cache().lookup(directory.getInode(), name);
        return cached == null ? null : cached.stat();
    }

    /** The entries after a name, which need not exist any more; the empty name starts the listing. */
    public DirectoryPage list(Handle directory, ByteString after, boolean withAttributes) throws FsException {
        Answer answer = session.ask(request()
                .setList(ListDirectory.newBuilder()
                        .setDirectory(directory)
                        .setAfter(after)
                        .setWithAttributes(withAttributes)));
        Map<Long, Stat> stats = new HashMap<>();
        answer.stats().forEach(stat -> stats.put(stat.inode(), stat));
        return new DirectoryPage(
                answer.reply().getBindingsList().stream()
                        .map(entry -> new DirectoryEntry(
                                entry.getName(), entry.getInode(), entry.getType(), stats.get(entry.getInode())))
                        .toList(),
                answer.reply().getLastPage());
    }

    /** Makes a directory, an empty file, a FIFO, a socket or a device, as the type bits of the mode say. */
    public Stat make(Handle directory, ByteString name, int mode, int umask, long device) throws FsException {
        return session.change(request()
                        .setMake(making(directory, name, mode).setUmask(umask).setDevice(device)))
                .subject();
    }

    public Stat symlink(Handle directory, ByteString name, ByteString target) throws FsException {
        return session.change(request()
                        .setMake(making(directory, name, Modes.SYMLINK | 0777).setSymlinkTarget(target)))
                .subject();
    }

    /** Makes a file and opens it for reading and writing, whatever its permissions. EEXIST if the name is taken. */
    public VarveFile create(Handle directory, ByteString name, int permissions, int umask) throws FsException {
        MetaRequest.Builder request = request()
                .setMake(making(directory, name, Modes.REGULAR | (permissions & Modes.PERMISSIONS))
                        .setUmask(umask)
                        .setOpen(true));
        Answer answer = session.change(request);
        OpenInode open = client.openInodes.use(answer.subject().inode());
        VarveFile file =
                new VarveFile(client, open, request.getCaller(), answer.reply().getOpened(), answer.subject());
        open.writer().created(file.author(), request.getSession(), answer.reply());
        return file;
    }

    public VarveFile open(Handle file, Access access) throws FsException {
        // Counted as open first: from then on the leader will not free the file.
        OpenInode open = client.openInodes.use(file.getInode());
        try {
            Stat cached = checked ? null : session.cache().stat(file.getInode());
            if (cached != null
                    && cached.isRegular()
                    && !cached.attributes().getReadOnly()
                    && cached.handle().getSignature().isEmpty()) {
                Handle rights = file.toBuilder()
                        .setReadable(access.reads())
                        .setWritable(access.writes())
                        .setGeneration(cached.attributes().getGeneration())
                        .build();
                return new VarveFile(client, open, caller.get(), rights, cached);
            }
            MetaRequest.Builder request = request()
                    .setOpen(Open.newBuilder()
                            .setFile(file)
                            .setRead(access.reads())
                            .setWrite(access.writes())
                            .setExecute(access == Access.EXECUTE));
            Answer answer = session.ask(request);
            return new VarveFile(
                    client, open, request.getCaller(), answer.reply().getOpened(), answer.subject());
        } catch (FsException e) {
            client.openInodes.release(open);
            throw e;
        }
    }

    public Stat link(Handle target, Handle directory, ByteString name) throws FsException {
        return session.change(
                        request().setLink(Link.newBuilder().setTarget(target).setName(name(directory, name))))
                .subject();
    }

    public void unlink(Handle directory, ByteString name) throws FsException {
        session.change(request().setRemove(Remove.newBuilder().setName(name(directory, name))));
    }

    public void removeDirectory(Handle directory, ByteString name) throws FsException {
        session.change(request()
                .setRemove(Remove.newBuilder().setName(name(directory, name)).setDirectory(true)));
    }

    public void rename(Handle from, ByteString oldName, Handle to, ByteString newName, Rename.Mode mode)
            throws FsException {
        session.change(request()
                .setRename(Rename.newBuilder()
                        .setFrom(name(from, oldName))
                        .setTo(name(to, newName))
                        .setMode(mode)));
    }

    /** chmod, chown, truncate, utimens, replication and quotas. To act as ftruncate, give the handle of a file that is open for writing. */
    public Stat setAttributes(SetAttributes change) throws FsException {
        MetaRequest.Builder request = request().setSetAttributes(change);
        OpenInode open = client.openInodes.use(change.getInode().getInode());
        try {
            FileWriter writer = open.writer();
            FileWriter.Change send = () -> session.change(request);
            return (change.hasReplication() ? writer.betweenLeases(send) : writer.between(send)).subject();
        } finally {
            client.openInodes.release(open);
        }
    }

    /**
     * Fences off all that have the file open for writing, for good. When this returns the file holds all that they have
     * synced, and only a later open can change it.
     */
    public void recoverLease(Handle file) throws FsException {
        FeatureLevel.require(session.featureLevel(), FeatureLevel.SECOND, "Lease recovery");
        OpenInode open = client.openInodes.use(file.getInode());
        try {
            open.writer().betweenLeases(() -> session.change(request().setRecoverLease(file)));
        } finally {
            client.openInodes.release(open);
        }
    }

    /** Whether a client holds the file's write lease, as one does from creating or writing it until closing it. */
    public boolean isBeingWritten(Handle file) throws FsException {
        FeatureLevel.require(session.featureLevel(), FeatureLevel.SECOND, "Lease recovery");
        return session.ask(request().setTestWriteLease(file)).reply().getNumber() != 0;
    }

    /** Null if there is none of that name. POSIX ACLs are the xattrs that Linux uses for them. */
    public @Nullable ByteString getXattr(Handle inode, ByteString name) throws FsException {
        if (isKnownToHaveNoXattrs(inode)) {
            return null;
        }
        MetaReply reply = session.ask(request().setGetXattr(name(inode, name))).reply();
        return reply.hasValue() ? reply.getValue() : null;
    }

    /** Whether no file in the cluster has ever had an SELinux label. */
    public boolean isNeverLabelled() throws FsException {
        if (!client.mayHaveLabels
                && !session.ask(request().setGetXattr(name(rootHandle(Limits.ROOT_INODE), XattrNames.SELINUX_LABEL)))
                        .reply()
                        .getNeverLabelled()) {
            client.mayHaveLabels = true;
        }
        return !client.mayHaveLabels;
    }

    public List<ByteString> listXattrs(Handle inode) throws FsException {
        return isKnownToHaveNoXattrs(inode)
                ? List.of()
                : session.ask(request().setListXattrs(inode)).reply().getNames().getNamesList();
    }

    /** Sets an xattr, or removes it if the change has no value. */
    public void setXattr(SetXattr change) throws FsException {
        session.change(request().setSetXattr(change));
    }

    /** Shows the directory as it is now, read-only, as {@code .snapshot/NAME} in it. It copies nothing. */
    public void createSnapshot(Handle directory, ByteString name) throws FsException {
        changeSnapshot(directory, ByteString.EMPTY, name);
    }

    public void deleteSnapshot(Handle directory, ByteString name) throws FsException {
        changeSnapshot(directory, name, ByteString.EMPTY);
    }

    public void renameSnapshot(Handle directory, ByteString oldName, ByteString newName) throws FsException {
        if (oldName.isEmpty() || newName.isEmpty()) {
            throw FsException.of(Code.EINVAL, "A snapshot's name cannot be empty.");
        }
        changeSnapshot(directory, oldName, newName);
    }

    /** As access(2): whether the caller has all that is wanted, a sum of 4 to read, 2 to write and 1 to execute. */
    public boolean allows(Handle inode, int wanted) throws FsException {
        return session.ask(request()
                        .setCheckAccess(CheckAccess.newBuilder().setInode(inode).setWanted(wanted)))
                .reply()
                .getAllowed();
    }

    /** The totals and quotas of a whole tree, at the cost of one call. */
    public Summary summarize(Handle inode) throws FsException {
        return session.ask(request().setSummarize(inode)).reply().getSummary();
    }

    /**
     * The changes below a directory after a cursor, or after now, that the caller may see. It returns within seconds, with
     * or without events. ERANGE if the cluster no longer remembers that far back.
     */
    public Events watch(Handle directory, OptionalLong cursor) throws FsException {
        Watch.Builder watch = Watch.newBuilder().setDirectory(directory);
        cursor.ifPresent(watch::setCursor);
        return session.ask(request().setWatch(watch)).reply().getEvents();
    }

    public Space space() throws FsException {
        return session.ask(request().setSpace(Empty.getDefaultInstance()))
                .reply()
                .getSpace();
    }

    private void changeSnapshot(Handle directory, ByteString oldName, ByteString newName) throws FsException {
        session.change(request()
                .setSnapshot(SnapshotChange.newBuilder()
                        .setDirectory(directory)
                        .setOldName(oldName)
                        .setNewName(newName)));
    }

    private boolean isKnownToHaveNoXattrs(Handle inode) {
        Attributes cached = session.cache().committed(inode.getInode());
        return cached != null && !cached.getHasXattrs();
    }

    private MetaRequest.Builder request() {
        return MetaRequest.newBuilder().setCaller(caller.get());
    }

    private static Make.Builder making(Handle directory, ByteString name, int mode) {
        return Make.newBuilder().setName(name(directory, name)).setMode(mode);
    }

    private static Name name(Handle inode, ByteString name) {
        return Name.newBuilder().setInode(inode).setName(name).build();
    }
}
