package io.varve.daemon.runtime;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * Handles the signals that would end the JVM. A shutdown hook would run concurrently with those of libraries, which
 * close resources that the daemon still needs while it stops.
 */
final class StopSignals {
    private StopSignals() {}

    /** Completes at the first SIGTERM, SIGINT or SIGHUP. */
    static CompletableFuture<Void> intercept() {
        CompletableFuture<Void> told = new CompletableFuture<>();
        Consumer<Object> onSignal = received -> told.complete(null);
        try {
            // By reflection, because javac's warning about these classes cannot be suppressed.
            Class<?> signal = Class.forName("sun.misc.Signal");
            Class<?> handlerType = Class.forName("sun.misc.SignalHandler");
            MethodHandle accept = MethodHandles.publicLookup()
                    .findVirtual(Consumer.class, "accept", MethodType.methodType(void.class, Object.class));
            Object handler = MethodHandleProxies.asInterfaceInstance(handlerType, accept.bindTo(onSignal));
            for (String name : List.of("TERM", "INT", "HUP")) {
                signal.getMethod("handle", signal, handlerType)
                        .invoke(null, signal.getConstructor(String.class).newInstance(name), handler);
            }
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("This JVM does not let a program handle signals", e);
        }
        return told;
    }
}
