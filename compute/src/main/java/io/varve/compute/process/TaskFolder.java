package io.varve.compute.process;

import com.google.common.io.Resources;
import com.google.protobuf.ByteString;
import io.varve.protocol.wire.Caller;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SecureDirectoryStream;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;

/** The working folder of one command. Names and commands are bytes, whatever the daemon's locale. */
public final class TaskFolder implements AutoCloseable {
    private static final String SCRIPT = ".varve/task.sh";
    private static final byte[] SUPERVISOR = resource("supervise.sh");
    private static final byte[] RULES = resource("rules.sh");

    private final Sandbox sandbox;
    private final Path path;
    /**
     * Opened while the daemon still owns the folder, so that a symlink made by the task cannot redirect the deletion.
     */
    private final Deque<DirectoryStream<Path>> folders = new ArrayDeque<>();

    private final StringBuilder script = new StringBuilder();

    @SuppressWarnings("StreamResourceLeak") // They are closed with the folder.
    public TaskFolder(Sandbox sandbox, boolean inMemory) throws IOException {
        this.sandbox = sandbox;
        path = sandbox.newFolder(inMemory);
        try {
            for (Path folder : List.of(path, Files.createDirectory(path.resolve(".varve")))) {
                folders.push(Files.newDirectoryStream(folder));
            }
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    /** Shipped files are executable, as in Hadoop. */
    public void add(ByteString name, InputStream content) throws IOException {
        // A URI is the one way to give Java a file name as bytes.
        Path file =
                Path.of(URI.create(path.toUri() + HexFormat.of().withPrefix("%").formatHex(name.toByteArray())));
        Files.copy(content, file);
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rwx------"));
    }

    /**
     * Adds a step to the task's script that replaces a shipped tar file with a folder of its contents, as the job's
     * owner.
     */
    public void unpack(ByteString name) {
        script.append("""
                varve_archive=./%s
                mv "$varve_archive" .varve/archive && mkdir "$varve_archive" &&
                    (cd "$varve_archive" && tar -x --no-same-owner -f ../.varve/archive) || exit
                """.formatted(quoted(name)));
    }

    /** The script sets the variables, so that they take effect only after the switch to the owner's uid. */
    public TaskProcess start(Caller owner, ByteString command, Map<String, ByteString> variables) throws IOException {
        script.append("export HOME=$PWD TMPDIR=$PWD PATH=$PWD:$PATH LANG=C\n");
        variables.forEach((name, value) -> script.append("export " + name + "=" + quoted(value) + "\n"));
        script.append("varve_command=").append(quoted(command)).append('\n');
        Files.write(path.resolve(".varve/rules.sh"), RULES);
        Files.writeString(path.resolve(SCRIPT), script, StandardCharsets.ISO_8859_1);
        Files.write(path.resolve(SCRIPT), SUPERVISOR, StandardOpenOption.APPEND);
        return new TaskProcess(sandbox, sandbox.start(path, owner, SCRIPT));
    }

    @Override
    public void close() {
        if (!deleteFlat()) {
            Sandbox.delete(path);
        }
    }

    /** Deletes the folder without starting rm. That works if the command made no subfolder, as most do not. */
    private boolean deleteFlat() {
        boolean gone = true;
        for (DirectoryStream<Path> entries : folders) {
            try (entries) {
                if (entries instanceof SecureDirectoryStream<Path> secure) {
                    for (Path entry : secure) {
                        if (entry.endsWith(".varve")) {
                            secure.deleteDirectory(entry.getFileName());
                        } else {
                            secure.deleteFile(entry.getFileName());
                        }
                    }
                }
            } catch (IOException | DirectoryIteratorException e) {
                gone = false;
            }
        }
        return gone && path.toFile().delete();
    }

    private static String quoted(ByteString text) {
        return "'" + text.toString(StandardCharsets.ISO_8859_1).replace("'", "'\\''") + "'";
    }

    private static byte[] resource(String name) {
        try {
            return Resources.toByteArray(Resources.getResource(TaskFolder.class, name));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
