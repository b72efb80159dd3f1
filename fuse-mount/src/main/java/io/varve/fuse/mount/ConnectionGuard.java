package io.varve.fuse.mount;

import io.varve.protocol.daemon.Threads;
import java.io.File;
import java.io.IOException;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Aborts the kernel's connection if this process is killed.
 *
 * <p>The kernel does that by itself only when the last thread has ended. A thread that is dropping a page can be waiting
 * for a request which nobody will answer any more, and then neither it nor the programs on the mount could ever be killed.
 */
final class ConnectionGuard {
    private static final Logger LOG = LoggerFactory.getLogger(ConnectionGuard.class);
    /** The end of its input would come too late, so it asks for a signal when the thread that started it dies. */
    private static final List<String> COMMAND = List.of(
            "setpriv",
            "--pdeathsig",
            "USR1",
            "sh",
            "-c",
            "trap '' HUP INT TERM; trap 'echo 1; exit' USR1; read -r never");

    private ConnectionGuard() {}

    /** The device is the mount's, as MAJOR:MINOR. The guard ends with this process. */
    static void start(String device) {
        File abort = new File("/sys/fs/fuse/connections/" + device.substring(device.indexOf(':') + 1) + "/abort");
        if (!abort.exists()) {
            LOG.info("fusectl is not mounted, so if this process is killed, the mount may need 'umount -f'.");
            return;
        }
        Threads.named("varve-guard").newThread(() -> guard(abort)).start();
    }

    private static void guard(File abort) {
        try {
            // An open file stays with this connection, though a later mount may get the same number.
            new ProcessBuilder(COMMAND)
                    .redirectOutput(abort)
                    .redirectError(ProcessBuilder.Redirect.DISCARD)
                    .start()
                    .waitFor();
        } catch (IOException | InterruptedException e) {
            LOG.info("If this process is killed, the mount may need 'umount -f': {}", e.getMessage());
        }
    }
}
