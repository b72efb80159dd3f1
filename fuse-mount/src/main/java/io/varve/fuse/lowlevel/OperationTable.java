package io.varve.fuse.lowlevel;

import io.varve.fuse.libc.NativeMemory;
import io.varve.protocol.error.FsException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongFunction;

/** Builds a struct fuse_lowlevel_ops. If an operation returns without replying, success is sent for it. */
final class OperationTable {
    private final long address = NativeMemory.allocate(Slot.TABLE_BYTES);
    private final LongFunction<Request> requests;
    /** Keeps the callbacks reachable, since a native closure is freed when its Java object is collected. */
    private final List<Object> callbacks = new ArrayList<>();

    interface Of0 {
        void run(Request request) throws FsException;
    }

    interface Of1 {
        void run(Request request, long a) throws FsException;
    }

    interface Of2 {
        void run(Request request, long a, long b) throws FsException;
    }

    interface Of3 {
        void run(Request request, long a, long b, long c) throws FsException;
    }

    interface Of4 {
        void run(Request request, long a, long b, long c, long d) throws FsException;
    }

    interface Of5 {
        void run(Request request, long a, long b, long c, long d, long e) throws FsException;
    }

    OperationTable(LongFunction<Request> requests) {
        this.requests = requests;
    }

    long address() {
        return address;
    }

    void on(Slot slot, Of1 operation) {
        on(slot, (request, a, b, c, d, e) -> operation.run(request, a));
    }

    void on(Slot slot, Of2 operation) {
        on(slot, (request, a, b, c, d, e) -> operation.run(request, a, b));
    }

    void on(Slot slot, Of3 operation) {
        on(slot, (request, a, b, c, d, e) -> operation.run(request, a, b, c));
    }

    void on(Slot slot, Of4 operation) {
        on(slot, (request, a, b, c, d, e) -> operation.run(request, a, b, c, d));
    }

    void on(Slot slot, Of5 operation) {
        onRaw(slot, (raw, a, b, c, d, e) -> serve(raw, request -> operation.run(request, a, b, c, d, e)));
    }

    /** For operations that have no calling process or take no reply, such as INIT and FORGET. */
    void onRaw(Slot slot, LibFuse3.Callback callback) {
        install(slot, LibFuse3.Callback.class, callback);
    }

    <T> void install(Slot slot, Class<T> type, T callback) {
        callbacks.add(callback);
        NativeMemory.IO.putLong(
                address + slot.offset(),
                jnr.ffi.Runtime.getSystemRuntime()
                        .getClosureManager()
                        .getClosurePointer(type, callback)
                        .address());
    }

    /** Sends exactly one reply, whatever the operation does. */
    void serve(long raw, Of0 operation) {
        Request request = requests.apply(raw);
        try {
            request.call();
            operation.run(request);
            request.finish();
        } catch (FsException | RuntimeException | Error e) {
            request.fail(e);
        } finally {
            request.caller().answered();
        }
    }
}
