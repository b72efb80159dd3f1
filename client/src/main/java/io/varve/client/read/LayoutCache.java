package io.varve.client.read;

import com.google.protobuf.ByteString;
import io.varve.client.session.MetaSession;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.Locate;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** The stretches of an open file's extent map that it has asked for, all of one version. Not thread-safe. */
final class LayoutCache {
    private static final long STRETCH_BYTES = 1L << 30;
    private static final int MAX_STRETCHES = 64;

    private final MetaSession session;
    private final Caller caller;
    private final Handle handle;
    private final NavigableMap<Long, Stretch> stretches = new TreeMap<>();
    private volatile boolean wantsPath;
    private volatile ByteString path = ByteString.EMPTY;

    /** The size and version are the file's when the layout was read. */
    record Stretch(Layout layout, long size, long version) {}

    LayoutCache(MetaSession session, Caller caller, Handle handle) {
        this.session = session;
        this.caller = caller;
        this.handle = handle;
    }

    /** A stretch that starts at or before the offset and is no older than the version. */
    Stretch at(long offset, long version) throws FsException {
        Map.Entry<Long, Stretch> known = stretches.floorEntry(offset);
        if (known != null
                && known.getValue().version() >= version
                && offset < known.getValue().layout().getEnd()) {
            return known.getValue();
        }
        MetaReply reply = session.ask(MetaRequest.newBuilder()
                        .setCaller(caller)
                        .setLocate(Locate.newBuilder()
                                .setFile(handle)
                                .setWithPath(wantsPath)
                                .setOffset(offset)
                                .setLength(STRETCH_BYTES)))
                .reply();
        path = reply.getLayout().getPath();
        Stretch fresh = new Stretch(
                reply.getLayout(),
                reply.getInodes(0).getSize(),
                reply.getInodes(0).getVersion());
        if (stretches.size() >= MAX_STRETCHES
                || (!stretches.isEmpty() && stretches.firstEntry().getValue().version() != fresh.version())) {
            clear();
        }
        stretches.subMap(offset, fresh.layout().getEnd()).clear();
        stretches.put(offset, fresh);
        return fresh;
    }

    /** From now on the file's path comes with its extents. Needs no lock. */
    void learnPath() {
        wantsPath = true;
    }

    /** For messages. Needs no lock. */
    String describeFile() {
        ByteString known = path;
        return known.isEmpty() ? "inode " + Long.toUnsignedString(handle.getInode()) : Quoting.of(known);
    }

    void clear() {
        stretches.clear();
    }
}
