package io.varve.meta.apply;

import com.google.protobuf.ByteString;
import io.varve.meta.namespace.ExtentMap;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Batch;
import io.varve.meta.stored.ClientChange;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.KnownServer;
import io.varve.meta.stored.NewChunk;
import io.varve.meta.stored.Session;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Allocate;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Commit;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Make;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Server;
import java.util.ArrayList;
import java.util.List;

/** A state machine to which a test applies commands directly, as one client's session. */
public final class Machine implements AutoCloseable {
    public static final Caller ROOT_USER = Caller.getDefaultInstance();
    public static final long SESSION = 11;
    public static final long SERVER = 77;

    public final MetaState state;
    public final List<Batch> log = new ArrayList<>();
    public long nowNanos = 1_000_000_000L;
    private long sequence;

    public Machine() {
        this(FeatureLevel.HIGHEST);
    }

    public Machine(int featureLevel) {
        state = MetaState.empty(ByteString.copyFromUtf8("secret"), ROOT_USER, 0, featureLevel);
        apply(Command.newBuilder().setBeginIncarnation(5));
        apply(Command.newBuilder().setBeginSession(Session.newBuilder().setId(SESSION)));
    }

    public static MetaState emptyState() {
        return MetaState.empty(ByteString.copyFromUtf8("secret"), ROOT_USER, 0);
    }

    public static Handle handle(long inode) {
        return Handle.newBuilder()
                .setInode(inode)
                .setReadable(true)
                .setWritable(true)
                .build();
    }

    public static Name name(long directory, String name) {
        return Name.newBuilder()
                .setInode(handle(directory))
                .setName(ByteString.copyFromUtf8(name))
                .build();
    }

    public Outcome apply(Command.Builder command) {
        Batch batch = Batch.newBuilder()
                .setFeatureLevel(state.level())
                .setTimeNanos(nowNanos)
                .addCommands(command)
                .build();
        log.add(batch);
        List<Outcome> outcomes = new ArrayList<>();
        Commands.apply(state, batch, (outcome, index) -> outcomes.add(outcome));
        return outcomes.get(0);
    }

    /** What a leader would log for the request now. */
    public Command.Builder prepare(MetaRequest.Builder request, NewChunk placement) throws FsException {
        request.setSequence(++sequence).setSession(request.getSession() == 0 ? SESSION : request.getSession());
        ClientChange.Builder change =
                ClientChange.newBuilder().setRequest(request).setPlacement(placement);
        return Command.newBuilder()
                .setChange(change.addAllRecalled(
                        Commands.decide(state, change.build(), nowNanos).touched()));
    }

    public MetaReply change(MetaRequest.Builder request) throws FsException {
        return ((Outcome.Done) apply(prepare(request, NewChunk.getDefaultInstance()))).reply();
    }

    public long make(long directory, String name, int mode) throws FsException {
        return change(MetaRequest.newBuilder()
                        .setMake(
                                Make.newBuilder().setName(name(directory, name)).setMode(mode)))
                .getInodes(0)
                .getHandle()
                .getInode();
    }

    public long allocate() throws FsException {
        apply(Command.newBuilder()
                .setPutServer(
                        KnownServer.newBuilder().setServer(Server.newBuilder().setId(SERVER))));
        return allocate(NewChunk.newBuilder()
                .setReplication(1)
                .setCapacity(1 << 30)
                .addCopies(SERVER)
                .build());
    }

    public long allocate(NewChunk placement) throws FsException {
        MetaRequest.Builder request = MetaRequest.newBuilder().setAllocate(Allocate.getDefaultInstance());
        return ((Outcome.Done) apply(prepare(request, placement)))
                .reply()
                .getChunk()
                .getChunk();
    }

    public static MetaRequest.Builder commit(long file, long offset, long length, long chunk, long chunkOffset) {
        return MetaRequest.newBuilder()
                .setCommit(Commit.newBuilder()
                        .setFile(handle(file))
                        .addExtents(Extent.newBuilder()
                                .setFileOffset(offset)
                                .setLength(length)
                                .setChunk(chunk)
                                .setChunkOffset(chunkOffset)));
    }

    public List<Extent> extents(long file) {
        return ExtentMap.within(
                state.inodes, state.inodes.existing(file).getContent(), 0, Long.MAX_VALUE, Integer.MAX_VALUE);
    }

    @Override
    public void close() {
        state.close();
    }
}
