package io.varve.cli.fs;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** One run of one command. As in Hadoop, a path that fails is reported, and the command goes on to the next. */
final class Invocation {
    final String name;
    final List<String> arguments;
    final OperandResolver names;
    final Console console;

    private volatile boolean failed;

    interface Step {
        void run() throws IOException;
    }

    Invocation(String name, List<String> arguments, OperandResolver names, Console console) {
        this.name = name;
        this.arguments = arguments;
        this.names = names;
        this.console = console;
    }

    /**
     * Runs the step, and reports a failure under that path's name. Losing the cluster ends the whole command instead.
     */
    void attempt(FileRef place, Step step) throws FsException {
        try {
            step.run();
        } catch (IOException e) {
            if (e instanceof FsException coded && (coded.code() == Code.UNREACHABLE || coded.code() == Code.EINTR)) {
                throw coded;
            }
            fail(PathFailure.of(place.shown(), e));
        }
    }

    /** Everything that the operands name, with symlinks not followed. A pattern that matches nothing is reported. */
    List<ClusterFile> expand(List<String> operands) throws IOException {
        List<ClusterFile> items = new ArrayList<>();
        for (String operand : operands) {
            try {
                items.addAll(expand(operand));
            } catch (PathFailure e) {
                fail(e);
            }
        }
        return items;
    }

    List<ClusterFile> expand(String operand) throws IOException {
        if (names.isInHome(operand)) {
            names.home().require();
        }
        List<ClusterFile> matches = names.expand(operand);
        if (matches.isEmpty()) {
            throw new PathFailure(operand, PathFailure.ABSENT);
        }
        return matches;
    }

    /** Visits each match of the operands, following a symlink to its target. */
    void forEach(List<String> operands, ClusterFile.ItemVisitor visitor) throws IOException {
        for (ClusterFile item : expand(operands)) {
            attempt(item, () -> visitor.visit(item.followed()));
        }
    }

    void warn(String message) {
        console.warn(name + ": " + message);
    }

    void fail(IOException failure) {
        warn(String.valueOf(failure.getMessage()));
        failSilently();
    }

    void failSilently() {
        failed = true;
    }

    boolean hasFailed() {
        return failed;
    }
}
