package io.varve.client.write;

import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Handle;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** An open file, as the source of writes. */
public final class Author {
    final Caller caller;
    final Handle handle;
    /** It happened before the file was opened, and so is not this file's to report. */
    final LostWrites.@Nullable Loss lossAtOpen;

    private final AtomicBoolean closed = new AtomicBoolean();

    Author(Caller caller, Handle handle, LostWrites.@Nullable Loss lossAtOpen) {
        this.caller = caller;
        this.handle = handle;
        this.lossAtOpen = lossAtOpen;
    }

    /** Returns false if it was closed already. */
    public boolean close() {
        return !closed.getAndSet(true);
    }

    public boolean isClosed() {
        return closed.get();
    }
}
