package io.varve.compute.shuffle;

import com.codahale.metrics.Gauge;
import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import com.google.protobuf.ByteString;
import io.netty.buffer.ByteBuf;
import io.varve.compute.scratch.ScratchFile;
import io.varve.compute.scratch.ScratchPath;
import io.varve.compute.sort.RunFile;
import io.varve.compute.sort.Segment;
import io.varve.compute.wire.Fetch;
import io.varve.compute.wire.Fetched;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The outputs of this daemon's maps, kept until their jobs end and served to reduces in pieces, as Hadoop's
 * ShuffleHandler does.
 */
public final class MapOutputs implements AutoCloseable {
    static final int PIECE_BYTES = 1 << 20;

    private static final Logger LOG = LoggerFactory.getLogger(MapOutputs.class);

    private final Path folder;
    private final Map<Long, Kept> outputs = new ConcurrentHashMap<>();
    private final ExecutorService readers = Threads.pool("varve-shuffle", 4);
    private final Meter servedBytes;

    /**
     * {@code printer} is the uid that may fetch an output which is to be printed. Other outputs are served only to
     * nodes.
     */
    private record Kept(RunFile run, OptionalInt printer, ByteString stderr) {}

    public MapOutputs(Path folder, MetricRegistry metrics) {
        this.folder = folder;
        servedBytes = metrics.meter("compute.shuffle_served_bytes");
        metrics.gauge("compute.map_outputs", () -> (Gauge<Integer>) outputs::size);
    }

    /** Moves the file into this store, which will delete it. */
    public void keep(long attempt, RunFile run) throws IOException {
        keep(attempt, run, OptionalInt.empty(), ByteString.EMPTY);
    }

    /** As {@link #keep}, and lets the job's owner fetch the output. */
    public void keepForPrinting(long attempt, RunFile run, int uid, ByteString stderr) throws IOException {
        keep(attempt, run, OptionalInt.of(uid), stderr);
    }

    private void keep(long attempt, RunFile run, OptionalInt printer, ByteString stderr) throws IOException {
        ScratchPath kept = run.file().moveTo(folder.resolve("output-" + Long.toHexString(attempt)));
        outputs.put(attempt, new Kept(new RunFile(kept, run.partitions()), printer, stderr));
    }

    public void drop(long attempt) {
        Kept kept = outputs.remove(attempt);
        try {
            if (kept != null) {
                Files.deleteIfExists(kept.run().path());
            }
        } catch (IOException e) {
            LOG.warn("Cannot delete a map's output: {}", e.toString());
        }
    }

    /** Answers a fetch from another compute daemon, or from the user who is printing the output. */
    public void serve(Call call, Fetch fetch) throws FsException {
        Kept kept = outputs.get(fetch.getAttempt());
        if (kept == null) {
            throw FsException.of(Code.ENOENT, "The daemon no longer has that map's output.");
        } else if (!kept.printer().equals(OptionalInt.of(call.peer().self().getUid()))) {
            call.peer().requireNode();
        }
        RunFile run = kept.run();
        readers.execute(() -> {
            try (ScratchFile file = run.open()) {
                reply(
                        call,
                        run.segment(file, Objects.checkIndex(fetch.getPartition(), run.partitions())),
                        fetch,
                        kept.stderr());
            } catch (Throwable e) {
                call.fail(e);
            }
        });
    }

    @Override
    public void close() {
        readers.shutdownNow();
    }

    private void reply(Call call, Segment segment, Fetch fetch, ByteString stderr) throws IOException {
        long offset = Objects.checkIndex(fetch.getOffset(), segment.length() + 1);
        int length = (int) Math.min(PIECE_BYTES, segment.length() - offset);
        ByteBuf piece = Transport.BUFFERS.directBuffer(length);
        try {
            segment.read(offset, piece.nioBuffer(0, length));
            servedBytes.mark(length);
            call.reply(
                    Fetched.newBuilder()
                            .setLength(segment.length())
                            .setStderr(offset == 0 ? stderr : ByteString.EMPTY)
                            .build(),
                    List.of(piece.writerIndex(length).retain()));
        } finally {
            piece.release();
        }
    }
}
