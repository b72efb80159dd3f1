package io.varve.chunk.upkeep;

import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import java.util.function.IntConsumer;

/** Holds back a background job, and ends it when it is no longer wanted. */
@FunctionalInterface
public interface Throttle {
    Throttle UNLIMITED = bytes -> {};

    /** Called before each step, with the bytes that it will read. */
    void step(int bytes) throws FsException;

    /** Throws if the job is no longer wanted. */
    @FunctionalInterface
    interface Check {
        void run() throws FsException;
    }

    static Throttle of(IntConsumer rateLimiter, Check stillWanted) {
        return bytes -> {
            stillWanted.run();
            rateLimiter.accept(Math.max(bytes, Checksums.BLOCK_BYTES));
        };
    }
}
