package io.varve.hadoop.shell;

import io.varve.hadoop.fs.VarveFileSystem;
import io.varve.hadoop.s3.S3Defaults;
import io.varve.protocol.daemon.NativeLibraries;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.shell.CommandFactory;
import org.apache.hadoop.fs.shell.FsCommand;
import org.apache.hadoop.util.ToolRunner;

/** Hadoop's shell on Varve, for {@code hadoop fs} and for the commands that {@code varve fs} does not run itself. */
public final class VarveShell extends FsShell {
    /** These arrive as system properties, so that the user's own -D options override them. */
    private static final List<String> HANDED_OVER = List.of("fs.varve.conf", "fs.trash.interval");

    private static final List<String> RECURSIVE_CHANGES = List.of("-chgrp", "-chmod", "-chown", "-setfacl", "-setrep");

    private final boolean inHadoopHome;

    private VarveShell(boolean inHadoopHome) {
        this.inHadoopHome = inHadoopHome;
    }

    public static void main(String[] arguments) throws Exception {
        S3Defaults.add();
        Configuration conf = new Configuration();
        conf.set(FileSystem.FS_DEFAULT_NAME_KEY, "varve:///");
        HANDED_OVER.forEach(key -> conf.set(key, System.getProperty(key, conf.get(key, ""))));
        System.exit(new VarveShell(false).start(conf, arguments));
    }

    /** {@code hadoop fs}, which follows the site files. Returns the exit code. */
    public static int runInHadoopHome(List<String> arguments) throws Exception {
        return new VarveShell(true).start(new Configuration(), arguments.toArray(String[]::new));
    }

    private int start(Configuration conf, String[] arguments) throws Exception {
        try {
            NativeLibraries.prepare();
        } catch (IOException e) {
            System.err.println("varve: " + e.getMessage());
            return 1;
        }
        conf.setClass("fs.file.impl", LocalFiles.class, FileSystem.class);
        conf.setBoolean(VarveFileSystem.LIST_SYMLINKS, Collections.disjoint(RECURSIVE_CHANGES, List.of(arguments)));
        NamePrinter.install();
        int exitCode = ToolRunner.run(conf, this, arguments);
        // PrintStream swallows write errors, so check for one: a full disk must not exit with 0.
        return exitCode == 0 && System.out.checkError() ? 1 : exitCode;
    }

    @Override
    public int run(String[] arguments) {
        List<String> prepared;
        try {
            ShellCopies.requireFaithful(List.of(arguments), getConf());
            prepared = Uploads.prepare(List.of(arguments), getConf());
        } catch (IOException e) {
            System.err.println(arguments[0].substring(1) + ": " + e.getMessage());
            return 1;
        }
        return super.run(prepared.toArray(String[]::new));
    }

    @Override
    protected void registerCommands(CommandFactory factory) {
        factory.registerCommands(FsCommand.class);
        if (!inHadoopHome) {
            factory.addClass(MoveToLocal.class, "-moveToLocal");
        }
    }

    @Override
    protected String getUsagePrefix() {
        return inHadoopHome ? super.getUsagePrefix() : "Usage: varve fs [--conf FILE] [generic options]";
    }

    /** LocalFileSystem fails to build the checksum file's path if the name has a colon. */
    private static final class LocalFiles extends LocalFileSystem {
        @Override
        public Path getChecksumFile(Path file) {
            return new Path(file.getParent(), new Path(null, null, "." + file.getName() + ".crc"));
        }
    }

    /**
     * Only supplies the help text. Hadoop's says that the command is unimplemented, but {@code varve fs} implements it.
     */
    static final class MoveToLocal extends FsCommand {
        public static final String NAME = "moveToLocal";
        public static final String USAGE = "[-f] [-p] <src> ... <localdst>";
        public static final String DESCRIPTION = "Like -get, and then deletes each source whose copy is on the disk.";

        @Override
        public int run(String... arguments) {
            displayError("It takes no generic options, and no other file system.");
            return 1;
        }
    }
}
