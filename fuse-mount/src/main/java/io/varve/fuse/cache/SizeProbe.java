package io.varve.fuse.cache;

import io.varve.protocol.error.FsException;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes the kernel ask for a file's attributes, which is the only way to lower its size at a moment of the mount's
 * choosing. A child process calls stat(2): a thread of the mount that waited for the mount could never be killed.
 */
final class SizeProbe {
    private static final Logger LOG = LoggerFactory.getLogger(SizeProbe.class);
    /** A call that finds a new version makes the mount drop pages, and the kernel then ignores that call's answer. */
    private static final int CALLS = 3;
    /** A file with the same number on another file system, which may not answer, is asked about too. */
    private static final Duration LONGEST_WAIT = Duration.ofSeconds(10);

    private final Set<Integer> answered = ConcurrentHashMap.newKeySet();

    /** To be told of every answer that holds the file's attributes. */
    void answering(KernelThread caller) {
        answered.add(caller.id());
    }

    /** Returns whether the kernel asked, and has acted on the answer. */
    boolean run(List<String> paths) throws FsException {
        List<String> command = new ArrayList<>(List.of("stat", "-L"));
        Collections.nCopies(CALLS, paths).forEach(command::addAll);
        Process child;
        try {
            child = new ProcessBuilder(command)
                    .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                    .redirectError(ProcessBuilder.Redirect.DISCARD)
                    .start();
        } catch (IOException e) {
            LOG.warn("Could not tell the kernel of a truncation at once: {}", e.getMessage());
            return false;
        }
        try {
            return child.waitFor(LONGEST_WAIT.toMillis(), TimeUnit.MILLISECONDS)
                    && child.exitValue() == 0
                    && answered.contains((int) child.pid());
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        } finally {
            child.destroyForcibly();
        }
    }
}
