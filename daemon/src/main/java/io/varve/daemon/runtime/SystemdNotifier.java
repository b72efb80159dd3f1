package io.varve.daemon.runtime;

import io.varve.protocol.daemon.Threads;
import java.lang.management.ManagementFactory;
import java.util.concurrent.TimeUnit;
import jnr.ffi.LibraryLoader;
import org.slf4j.LoggerFactory;

/** Sends sd_notify messages, if systemd started the daemon as a notify service. */
final class SystemdNotifier {
    private static final int BEATS_PER_LIMIT = 4;

    private SystemdNotifier() {}

    /**
     * Also starts the watchdog's pings, so that systemd kills a frozen or deadlocked process. They go on if the cluster
     * is unreachable.
     */
    static void ready() {
        send("READY=1");
        long limitMicros = Long.parseLong(System.getenv().getOrDefault("WATCHDOG_USEC", "0"));
        if (limitMicros > 0) {
            long pause = limitMicros / BEATS_PER_LIMIT;
            Threads.timer("varve-systemd")
                    .scheduleWithFixedDelay(SystemdNotifier::beat, pause, pause, TimeUnit.MICROSECONDS);
        }
    }

    /** mount.varve reads the status, to tell an unmount from a signal. */
    static void stopping(boolean signalled) {
        send("STOPPING=1\nSTATUS=" + (signalled ? "Told to stop" : "Ended"));
    }

    private static void beat() {
        if (ManagementFactory.getThreadMXBean().findDeadlockedThreads() == null) {
            send("WATCHDOG=1");
        } else {
            LoggerFactory.getLogger(SystemdNotifier.class)
                    .error("Threads are deadlocked; systemd will end this process");
        }
    }

    private static void send(String state) {
        if (System.getenv("NOTIFY_SOCKET") != null) {
            LibSystemd.INSTANCE.sd_notify(0, state);
        }
    }

    /** Public because jnr-ffi implements it from another class loader. */
    public interface LibSystemd {
        LibSystemd INSTANCE = LibraryLoader.create(LibSystemd.class).load("libsystemd.so.0");

        @SuppressWarnings("IdentifierName")
        int sd_notify(int unsetEnvironment, String state);
    }
}
