package io.varve.hadoop.shell;

import io.varve.client.model.NameText;
import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.jspecify.annotations.Nullable;

/** Prints file names as their exact bytes. File content goes through write(), not print(), and so is unchanged. */
public final class NamePrinter extends PrintStream {
    /** Replaces stdout and stderr. */
    public static void install() {
        System.setOut(new NamePrinter(FileDescriptor.out));
        System.setErr(new NamePrinter(FileDescriptor.err));
    }

    private NamePrinter(FileDescriptor target) {
        super(new BufferedOutputStream(new FileOutputStream(target)), true, StandardCharsets.UTF_8);
    }

    @Override
    public void print(@Nullable String text) {
        byte[] bytes = NameText.bytes(String.valueOf(text)).toByteArray();
        write(bytes, 0, bytes.length);
    }

    @Override
    public void print(@Nullable Object value) {
        print(String.valueOf(value));
    }
}
