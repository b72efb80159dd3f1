package io.varve.cli.fs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.protocol.error.FsException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Copies with -f and -p between local folders, which need no cluster. */
@Timeout(60)
class TransferTest {
    private final ByteArrayOutputStream errors = new ByteArrayOutputStream();
    private final Invocation run = new Invocation(
            "cp",
            List.of("-f", "-p"),
            null,
            new Console(
                    InputStream.nullInputStream(),
                    OutputStream.nullOutputStream(),
                    new PrintStream(errors, true, StandardCharsets.UTF_8),
                    false));

    @TempDir
    Path top;

    @Test
    void anErrorInACopyingThreadFailsTheCommand() throws IOException {
        FileRef file = file("a/x", "one");
        FileRef failing = (FileRef) Proxy.newProxyInstance(
                FileRef.class.getClassLoader(), new Class<?>[] {FileRef.class}, (proxy, method, arguments) -> {
                    if (method.getName().equals("read")) {
                        throw new OutOfMemoryError("Cannot reserve direct buffer memory");
                    }
                    return method.invoke(file, arguments);
                });

        assertThatThrownBy(() -> transfer(false, "to", failing))
                .isInstanceOf(FsException.class)
                .hasMessageContaining("direct buffer memory");
        assertThat(top.resolve("to")).isEmptyDirectory();
    }

    @Test
    void aTreeIsNotCopiedOntoItselfThroughALink() throws IOException {
        long inode = file("a/tree/x", "one").info().identity();
        Files.createSymbolicLink(top.resolve("to"), Path.of("a"));

        transfer(false, "to", place("a/tree"));

        assertThat(errors.toString(StandardCharsets.UTF_8)).contains("are identical");
        assertThat(place("a/tree/x").info().identity()).isEqualTo(inode);
    }

    @Test
    void ofSourcesWithOneNameTheLastIsKept() throws IOException {
        transfer(false, "to", file("a/x", "slow".repeat(1 << 20)), file("b/x", "last"));

        assertThat(Files.size(top.resolve("to/x"))).isEqualTo(4);
    }

    @Test
    void aHardLinkIsNotMadeToACopyThatHasBeenReplaced() throws IOException {
        file("a/x", "one");
        Files.createLink(top.resolve("a/y"), top.resolve("a/x"));
        file("b/x", "two");
        Files.createLink(top.resolve("b/other"), top.resolve("b/x"));

        transfer(false, "to", place("a/x"), place("b/x"), place("a/y"));

        assertThat(top.resolve("to/x")).hasContent("two");
        assertThat(top.resolve("to/y")).hasContent("one");
    }

    @Test
    void aMoveDoesNotReplaceWhatItHasJustMoved() throws IOException {
        transfer(true, "to", file("a/x", "one"), file("b/x", "two"));

        assertThat(top.resolve("b/x")).hasContent("two");
        assertThat(top.resolve("to/x")).hasContent("one");
        assertThat(run.hasFailed()).isTrue();
    }

    private void transfer(boolean move, String folder, FileRef... sources) throws IOException {
        if (!Files.exists(top.resolve(folder))) {
            Files.createDirectory(top.resolve(folder));
        }
        FileRef directory = place(folder);
        Flags flags = new Flags(run.arguments, 0, 0, "f", "p");
        try (Transfer transfer = new Transfer(run, flags, Preserved.of(flags), move)) {
            for (FileRef source : sources) {
                FileRef target = directory.child(source.name());
                try {
                    transfer.copy(source, directory, target);
                } catch (PathFailure e) {
                    run.fail(e);
                }
            }
            transfer.finish();
        }
    }

    private FileRef file(String name, String content) throws IOException {
        Files.createDirectories(top.resolve(name).getParent());
        Files.writeString(top.resolve(name), content);
        return place(name);
    }

    private FileRef place(String name) throws IOException {
        return LocalFile.find(null, top.resolve(name).toString(), true);
    }
}
