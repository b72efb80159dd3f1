package io.varve.nativetest.harness;

import java.util.concurrent.Callable;

/** Wraps checked exceptions, so that tests and their lambdas need not declare them. */
public final class Unchecked {
    private Unchecked() {}

    public interface Action {
        void run() throws Exception;
    }

    public static <T> T get(Callable<T> step) {
        try {
            return step.call();
        } catch (RuntimeException e) {
            throw e;
        } catch (Exception e) {
            throw new IllegalStateException(e.getMessage(), e);
        }
    }

    public static void run(Action step) {
        get(() -> {
            step.run();
            return null;
        });
    }
}
