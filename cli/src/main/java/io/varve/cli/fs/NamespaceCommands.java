package io.varve.cli.fs;

import io.varve.client.api.Trash;
import io.varve.client.api.Trees;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Rename;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** {@code -mkdir}, {@code -rmdir}, {@code -mv}, {@code -rm} and {@code -expunge}. */
final class NamespaceCommands {
    /** {@code -safely} asks before deleting more than this, as Hadoop does. */
    private static final int FILES_WITHOUT_ASKING = 100;

    private NamespaceCommands() {}

    static void mkdir(Invocation run) throws IOException {
        Flags flags = new Flags(run.arguments, 1, Integer.MAX_VALUE, "p");
        run.forEach(flags.operands, item -> {
            if (item.exists() && !item.isDirectory()) {
                throw new PathFailure(item, PathFailure.NOT_DIRECTORY);
            } else if (flags.has("p")) {
                run.names.files().createDirectories(item.path);
            } else if (item.exists()) {
                throw new PathFailure(item, PathFailure.EXISTS);
            } else if (!item.parent().exists()) {
                throw new PathFailure(item.parent(), PathFailure.ABSENT);
            } else {
                item.makeDirectory(0777);
            }
        });
    }

    static void rmdir(Invocation run) throws IOException {
        Flags flags = new Flags(run.arguments, 1, Integer.MAX_VALUE, "-ignore-fail-on-non-empty");
        for (ClusterFile item : run.expand(flags.operands)) {
            run.attempt(item, () -> {
                if (!item.stat().isDirectory()) {
                    throw new PathFailure(item, PathFailure.NOT_DIRECTORY);
                } else if (item.lookAgain().stat().size() == 0) {
                    item.delete();
                } else if (!flags.has("-ignore-fail-on-non-empty")) {
                    throw new PathFailure(item, PathFailure.NOT_EMPTY);
                }
            });
        }
    }

    static void mv(Invocation run) throws IOException {
        List<String> operands = new Flags(run.arguments, 2, Integer.MAX_VALUE).operands;
        String last = operands.get(operands.size() - 1);
        ClusterFile destination = Destination.inCluster(run, last);
        List<ClusterFile> sources = run.expand(operands.subList(0, operands.size() - 1));
        Destination.check(destination, last, sources.size(), false);
        for (ClusterFile source : sources) {
            run.attempt(source, () -> {
                source.stat();
                ClusterFile target = destination.isDirectory() ? destination.child(source.name()) : destination;
                Destination.requireOutside(source, target);
                if (target.exists()) {
                    throw new PathFailure(target, PathFailure.EXISTS);
                }
                run.names.files().rename(source.path, target.path, Rename.Mode.NO_REPLACE);
            });
        }
    }

    static void rm(Invocation run, boolean alwaysRecursive) throws IOException {
        Flags flags = new Flags(run.arguments, 1, Integer.MAX_VALUE, "f", "r", "R", "skipTrash", "safely");
        List<ClusterFile> items = new ArrayList<>();
        for (String operand : flags.operands) {
            items.addAll(flags.has("f") ? run.names.expand(operand) : run.expand(List.of(operand)));
        }
        boolean toTrash = !flags.has("skipTrash")
                && !run.names.config.get(Setting.TRASH_KEEP).isZero();
        for (ClusterFile item : items) {
            if (flags.has("f") && !item.exists()) {
                continue;
            }
            run.attempt(item, () -> {
                if (item.stat().isDirectory() && !alwaysRecursive && !flags.has("r") && !flags.has("R")) {
                    throw new PathFailure(item, PathFailure.DIRECTORY);
                } else if (item.path.isRoot()) {
                    throw new PathFailure(item, "The root cannot be removed");
                } else if (item.stat().attributes().getReadOnly()) {
                    throw new PathFailure(
                            item,
                            "A snapshot is read-only; see 'varve snapshot delete', or for a mirror's target 'varve mirror promote'");
                } else if (toTrash && !run.names.home().hasInTrash(item.path)) {
                    moveToTrash(run, item);
                } else if (!flags.has("safely") || isConfirmed(run, item)) {
                    delete(run, item, flags.has("skipTrash") || toTrash);
                    run.console.println("Deleted " + item.shown());
                }
            });
        }
    }

    /** With the shell's trash turned off, a directory that keeps one of its own still does. */
    private static void delete(Invocation run, ClusterFile item, boolean forGood) throws IOException {
        Handle parent = item.parent().stat().handle();
        if (forGood) {
            Trees.deleteForGood(run.names.files().fs(), parent, item.name());
        } else {
            Trees.delete(run.names.files().fs(), parent, item.name());
        }
    }

    private static void moveToTrash(Invocation run, ClusterFile item) throws IOException {
        try {
            String where = run.names
                    .home()
                    .discard(item.path, item.stat(), run.names.config.get(Setting.TRASH_KEEP))
                    .map(inTrash -> " at: " + EscapedText.text(inTrash.toBytes()))
                    .orElse("; 'varve trash restore' brings it back");
            run.console.warn("Moved: '" + EscapedText.text(item.path.toBytes()) + "' to trash" + where);
        } catch (FsException e) {
            if (e.code() == Code.UNREACHABLE || e.code() == Code.ENOENT) {
                throw e;
            }
            throw new IOException(PathFailure.reason(e) + "; nothing was removed (-skipTrash deletes for good)", e);
        }
    }

    private static boolean isConfirmed(Invocation run, ClusterFile item) throws IOException {
        long files = run.names.files().fs().summarize(item.stat().handle()).getFiles();
        if (files <= FILES_WITHOUT_ASKING) {
            return true;
        }
        run.console.warn("Proceed deleting " + files + " files? (Y or N)");
        StringBuilder answer = new StringBuilder();
        for (int next = run.console.in.read(); next >= 0 && next != '\n' && answer.length() < 80; ) {
            answer.append((char) next);
            next = run.console.in.read();
        }
        boolean yes = answer.toString().strip().matches("(?i)y|yes");
        if (!yes) {
            run.console.warn("Delete aborted at user request.");
        }
        return yes;
    }

    static void expunge(Invocation run) throws IOException {
        boolean immediate = new Flags(run.arguments, 0, 0, "immediate").has("immediate");
        Trash trash = run.names.home().existingTrash();
        if (trash != null) {
            trash.checkpoint(Duration.ZERO);
            trash.expire(immediate ? Duration.ZERO : run.names.config.get(Setting.TRASH_KEEP));
        }
    }
}
