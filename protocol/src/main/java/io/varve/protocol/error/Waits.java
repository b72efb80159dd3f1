package io.varve.protocol.error;

import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/** Blocking waits that throw EINTR when the thread is interrupted. That clears the interrupt. */
public final class Waits {
    private Waits() {}

    /** For futures that have a time limit of their own, as every remote call does. */
    public static <T> T await(Future<T> future) throws FsException {
        try {
            return future.get();
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        } catch (ExecutionException e) {
            throw FsException.from(e);
        }
    }

    public static void pause(Duration length) throws FsException {
        try {
            Thread.sleep(length.toMillis());
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
    }
}
