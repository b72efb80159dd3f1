package io.varve.cli.fs;

import io.varve.client.model.ClusterPath;
import java.io.IOException;
import java.util.List;

/** Hadoop's rules for the last operand of a copy or a move. */
final class Destination {
    private Destination() {}

    static ClusterFile inCluster(Invocation run, String operand) throws IOException {
        List<ClusterFile> matches = run.expand(operand);
        if (matches.size() > 1) {
            throw new PathFailure(operand, "Too many matches");
        }
        ClusterFile followed = matches.get(0).followed();
        return followed.isDirectory() ? followed : matches.get(0);
    }

    static void check(FileRef destination, String operand, int sources, boolean overwrite) throws IOException {
        boolean meansDirectory = sources > 1 || operand.endsWith("/") || operand.endsWith("/.");
        if (!destination.exists()) {
            if (meansDirectory || !destination.parent().isDirectory()) {
                throw new PathFailure(destination, PathFailure.ABSENT);
            }
        } else if (!destination.isDirectory() && (meansDirectory || !overwrite)) {
            throw new PathFailure(
                    destination, sources <= 1 && !overwrite ? PathFailure.EXISTS : PathFailure.NOT_DIRECTORY);
        }
    }

    /** Refuses to copy a directory into itself. A local path can be inside the source too, through a mount. */
    static void requireOutside(FileRef source, FileRef target) throws IOException {
        ClusterPath from = source.inCluster();
        ClusterPath to = target.inCluster();
        boolean bothInCluster = source instanceof ClusterFile && target instanceof ClusterFile;
        if ((source.isDirectory() || (bothInCluster && source.exists()))
                && from != null
                && to != null
                && to.startsWith(from)) {
            String fault = to.equals(from) ? "are identical" : "is a subdirectory of itself";
            throw new PathFailure(source.shown() + "' to `" + target.shown(), fault);
        }
    }
}
