package io.varve.cli.fs;

import io.varve.cli.common.Sentences;
import io.varve.client.model.UserNames;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * {@code varve fs}. The everyday commands are Varve's own, for a quick start and for names that are not text; Hadoop's shell
 * runs the others.
 */
public final class FsCommand {
    /** What Hadoop's shell exits with when it does not understand. */
    private static final int MISUSE = 255;

    private FsCommand() {}

    /** With the process's own streams. */
    public static int run(List<String> arguments) throws IOException {
        if (arguments.size() == 2 && arguments.get(0).equals("--rehearse")) {
            return Rehearsal.run(arguments.get(1));
        }
        Console console = new Console(
                new FileInputStream(FileDescriptor.in),
                new FileOutputStream(FileDescriptor.out),
                System.err,
                Sentences.stderrIsTerminal());
        return run(arguments, caller(), console);
    }

    /** Returns the exit code. A command that goes to Hadoop's shell uses the process's streams and user. */
    public static int run(List<String> given, Caller caller, Console console) {
        List<String> arguments = new ArrayList<>(given);
        try {
            Path conf = takeConf(arguments);
            if (HadoopShell.isHelp(arguments)) {
                return HadoopShell.help(arguments);
            }
            try (Namespace names = new Namespace(Config.find(conf), caller)) {
                String name =
                        arguments.get(0).startsWith("-") ? arguments.get(0).substring(1) : "";
                Invocation run = new Invocation(name, arguments.subList(1, arguments.size()), names, console);
                refuseToRemoveThroughLinks(arguments, names);
                return !HadoopShell.isNeededFor(name, run.arguments) && execute(run)
                        ? finish(run)
                        : HadoopShell.run(arguments, names);
            }
        } catch (Flags.Misuse e) {
            console.warn(arguments.get(0) + ": " + e.getMessage());
            console.warn("See 'varve fs -help " + arguments.get(0).substring(1) + "'.");
            return MISUSE;
        } catch (IOException | RuntimeException e) {
            console.warn(Sentences.PREFIX + Sentences.of(e));
            return 1;
        } catch (StackOverflowError e) {
            console.warn(Sentences.PREFIX + "The directories are nested too deeply.");
            return 1;
        }
    }

    private static void refuseToRemoveThroughLinks(List<String> arguments, Namespace names) throws IOException {
        boolean moves = arguments.contains("-mv") || arguments.contains("-moveToLocal");
        if (moves || !Collections.disjoint(arguments, List.of("-rm", "-rmr", "-rmdir"))) {
            for (String argument : arguments.subList(0, arguments.size() - (moves ? 1 : 0))) {
                names.refuseLocalLink(argument);
            }
        }
    }

    /** As in Hadoop, root may act as the user that HADOOP_USER_NAME names. */
    private static Caller caller() throws FsException {
        String name = System.getenv(HadoopShell.USER_VARIABLE);
        return name == null || name.isEmpty() || LocalUsers.self().getUid() != 0
                ? LocalUsers.self()
                : UserNames.caller(name);
    }

    /** False if the command is not one of Varve's own. */
    private static boolean execute(Invocation run) throws FsException {
        try {
            switch (run.name) {
                case "ls" -> new Listing(run, false).run();
                case "lsr" -> new Listing(deprecated(run, "ls -R"), true).run();
                case "cat" -> Reading.cat(run);
                case "test" -> Reading.test(run);
                case "du" -> Reading.du(run, false);
                case "dus" -> Reading.du(deprecated(run, "du -s"), true);
                case "put", "copyFromLocal" -> Copying.put(run, false);
                case "moveFromLocal" -> Copying.put(run, true);
                case "get", "copyToLocal" -> Copying.get(run, false);
                case "moveToLocal" -> Copying.get(run, true);
                case "cp" -> Copying.cp(run);
                case "mkdir" -> Changing.mkdir(run);
                case "mv" -> Changing.mv(run);
                case "rm" -> Changing.rm(run, false);
                case "rmr" -> Changing.rm(deprecated(run, "-rm -r"), true);
                case "rmdir" -> Changing.rmdir(run);
                case "chmod" -> Ownership.chmod(run);
                case "chown" -> Ownership.chown(run, false);
                case "chgrp" -> Ownership.chown(run, true);
                case "expunge" -> Changing.expunge(run);
                case "setrep" -> new Replication(run).run();
                default -> {
                    return false;
                }
            }
        } catch (IOException e) {
            run.fail(e);
        }
        return true;
    }

    private static Invocation deprecated(Invocation run, String replacement) {
        run.warn("DEPRECATED: Please use '" + replacement + "' instead.");
        return run;
    }

    private static int finish(Invocation run) {
        run.console.flush();
        IOException failure = run.console.outputFailure();
        // A reader such as head may stop early; a full disk must not pass for success.
        if (failure != null && !run.hasFailed() && !"Broken pipe".equals(failure.getMessage())) {
            run.fail(failure);
        }
        return run.hasFailed() ? 1 : 0;
    }

    private static @Nullable Path takeConf(List<String> arguments) throws FsException {
        for (int at = 0; at < arguments.size() && !arguments.get(at).equals("--"); at++) {
            if (arguments.get(at).startsWith("--conf=")) {
                return Path.of(arguments.remove(at).substring("--conf=".length()));
            } else if (arguments.get(at).equals("--conf")) {
                arguments.remove(at);
                if (at == arguments.size()) {
                    throw FsException.of(Code.EINVAL, "--conf needs the name of a file.");
                }
                return Path.of(arguments.remove(at));
            }
        }
        return null;
    }
}
