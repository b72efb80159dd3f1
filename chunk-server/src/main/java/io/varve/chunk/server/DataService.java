package io.varve.chunk.server;

import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import com.google.common.collect.Iterables;
import io.netty.buffer.ByteBuf;
import io.varve.chunk.format.NewFrame;
import io.varve.chunk.format.RangeReader;
import io.varve.chunk.parts.PartReads;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.upkeep.Verifier;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.wire.Append;
import io.varve.protocol.wire.Check;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.ReadReply;
import io.varve.protocol.wire.SharedCopy;
import io.varve.protocol.wire.StripePart;
import java.nio.channels.FileChannel;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;

/** Answers the appends, reads and checks that arrive on the server's own port. No disk is touched on the event loop. */
final class DataService implements Service {
    private final ChunkStore store;
    private final TokenGate tokens;
    private final Forwarder forwarder;
    private final Verifier verifier;
    private final Executor checkers;
    private final PartReads parts;
    private final Executor reconstructors;
    private final FileChannel nullDevice;
    private final long self;
    private final Meter appendedBytes;
    private final Meter readBytes;
    private final Meter reconstructedBytes;

    DataService(
            ChunkStore store,
            TokenGate tokens,
            Forwarder forwarder,
            Verifier verifier,
            Executor checkers,
            PartReads parts,
            Executor reconstructors,
            FileChannel nullDevice,
            MetricRegistry metrics) {
        this.store = store;
        this.tokens = tokens;
        this.forwarder = forwarder;
        this.verifier = verifier;
        this.checkers = checkers;
        this.parts = parts;
        this.reconstructors = reconstructors;
        this.nullDevice = nullDevice;
        self = store.disks().serverId();
        appendedBytes = metrics.meter("chunk.appended_bytes");
        reconstructedBytes = metrics.meter("chunk.reconstructed_bytes");
        readBytes = metrics.meter("chunk.read_bytes");
    }

    @Override
    public void handle(Call call) throws FsException {
        ChunkRequest request = call.header(ChunkRequest.parser());
        switch (request.getOpCase()) {
            case APPEND -> {
                try {
                    append(call, request);
                } catch (FsException e) {
                    throw e.blaming(self);
                }
            }
            case READ -> read(call, request.getRead());
            case CHECK -> check(call, request.getCheck());
            case SHARE -> share(call, request.getShare());
            case READ_IN_PLACE -> {
                call.peer().requireNode();
                readBytes.mark(request.getReadInPlace());
                call.reply();
            }
            case OP_NOT_SET -> throw FsException.of(Code.MALFORMED, "The chunk server does not know that request.");
        }
    }

    private void append(Call call, ChunkRequest request) throws FsException {
        Append append = request.getAppend();

        ByteBuf payload = call.payload();
        int length = payload.readableBytes();
        ChunkToken token = tokens.checkWrite(append.getToken(), append.getOffset(), length);
        int place = Iterables.indexOf(token.getPipelineList(), server -> server.getId() == self);
        if (place < 0) {
            throw FsException.of(Code.EACCES, "This server is not in the pipeline of chunk %016x.", token.getChunk());
        }
        if (place > 0) {
            // A user who wrote to each server alone could give the copies different bytes.
            call.peer().require(HostRole.CHUNK);
        }
        if (append.getFromReserve()) {
            call.peer().require(HostRole.CHUNK);
        }
        List<NewFrame> frames = AppendedFrames.verify(token.getChunk(), append, payload);
        CompletableFuture<Void> stored = store.append(
                token.getChunk(),
                token.getTier(),
                append.getOffset(),
                payload,
                frames,
                append.getSync(),
                append.getFromReserve());
        appendedBytes.mark(length);
        int serversToGo = token.getPipelineCount() - place - 1;
        CompletableFuture<Void> everywhere = serversToGo == 0
                ? stored
                : CompletableFuture.allOf(
                        stored,
                        forwarder.forward(token.getPipeline(place + 1), serversToGo, request, payload.retainedSlice()));
        // The call stays open until both have let go of the payload, so the limit on calls also bounds the memory.
        everywhere.whenComplete((done, failure) -> {
            if (failure == null) {
                call.reply();
            } else {
                call.fail(FsException.from(failure).blaming(self));
            }
        });
    }

    private void read(Call call, Read read) throws FsException {
        long length = Integer.toUnsignedLong(read.getLength());
        tokens.checkRead(read.getToken(), read.getOffset(), length);
        if (length > Checksums.MAX_FRAME_BYTES) {
            throw FsException.of(
                    Code.EINVAL, "A read takes at most %d bytes, not %d.", Checksums.MAX_FRAME_BYTES, length);
        }
        if (read.getToken().getPacked() || read.getToken().hasStripe()) {
            readPart(call, read);
            return;
        }
        long chunk = read.getToken().getChunk();
        Calls.runOn(
                store.catalog().require(chunk).disk().readers(),
                call,
                () -> readBytes.mark(store.<Integer>read(chunk, open -> {
                    RangeReader reader =
                            new RangeReader(open.file(), read.getOffset(), read.getLength(), read.getSkipGone());
                    if (!call.peer().node() && Clipping.mayBeNeeded(read)) {
                        Reply<ReadReply> reply = Clipping.toToken(reader.toBuffer(), read.getToken());
                        call.reply(reply.header(), List.of(reply.payload()));
                    } else if (call.connection().isLocal() && reader.hasLargePieces()) {
                        RangeReader.Regions reply = reader.toRegions(nullDevice);
                        call.reply(reply.header(), reply.payload());
                    } else {
                        Reply<ReadReply> reply = reader.toBuffer();
                        call.reply(reply.header(), List.of(reply.payload()));
                    }
                    return read.getLength();
                })));
    }

    /** A read that waits for other servers has threads of its own, since those servers' reads may be waiting for this one's disk. */
    private void readPart(Call call, Read read) throws FsException {
        ChunkToken token = read.getToken();
        Executor threads = token.hasStripe()
                ? reconstructors
                : store.catalog().require(token.getChunk()).disk().readers();
        Calls.runOn(threads, call, () -> {
            Reply<ReadReply> reply = parts.read(read, false);
            readBytes.mark(read.getLength());
            reconstructedBytes.mark(token.hasStripe() ? read.getLength() : 0);
            call.reply(reply.header(), List.of(reply.payload()));
        });
    }

    /** The file shows the whole chunk, with other users' bytes in it. */
    private void share(Call call, ChunkToken token) throws FsException {
        call.peer().requireNode();
        tokens.checkRead(token, token.getStart(), 0);
        if (token.getPacked()) {
            throw FsException.of(Code.EINVAL, "A packed part cannot be read in place.");
        }
        Calls.runOn(
                store.catalog().require(token.getChunk()).disk().readers(),
                call,
                () -> call.reply(store.<SharedCopy>read(
                        token.getChunk(),
                        open -> open.file().describeFrames(open.copy().path(), token.getStart()))));
    }

    private void check(Call call, Check check) throws FsException {
        ChunkToken token = check.getToken();
        long from = check.hasPart() ? check.getPart().getOffset() : token.getStart();
        long length = check.hasPart() ? check.getPart().getLength() : token.getEnd() - token.getStart();
        tokens.checkRead(token, from, length);
        Calls.runOn(checkers, call, () -> {
            Damage damage;
            if (check.getStripePart() != 0) {
                // The stripe must be that of the token's own part.
                PartReads.find(token, token.getChunk());
                StripePart part = PartReads.find(token, check.getStripePart());
                damage = verifier.check(part.getChunk(), 0, part.getLength());
            } else if (token.getPacked()) {
                damage = verifier.check(
                        token.getChunk(),
                        0,
                        store.catalog().require(token.getChunk()).sealedLength());
            } else {
                damage = verifier.check(token.getChunk(), from, from + length);
            }
            if (!check.getListDamage()) {
                Verifier.requireSound(token.getChunk(), damage);
            }
            call.reply(damage);
        });
    }
}
