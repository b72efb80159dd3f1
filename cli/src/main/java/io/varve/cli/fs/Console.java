package io.varve.cli.fs;

import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.os.EscapedText;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import org.jspecify.annotations.Nullable;

/** The shell's standard streams. Names are written as their exact bytes. */
public final class Console {
    final InputStream in;
    final boolean showsProgress;

    private final OutputStream out;
    private final PrintStream err;
    private @Nullable IOException outputFailure;

    public Console(InputStream in, OutputStream out, PrintStream err, boolean showsProgress) {
        this.in = in;
        this.out = new BufferedOutputStream(out, 64 << 10);
        this.err = err;
        this.showsProgress = showsProgress;
    }

    /** Never throws, so that a closed pipe cannot stop a change halfway; see {@link #outputFailure}. */
    void print(String text) {
        byte[] bytes = EscapedText.bytes(text).toByteArray();
        write(bytes, bytes.length);
    }

    void println(String line) {
        print(line + "\n");
    }

    synchronized void write(byte[] bytes, int length) {
        try {
            if (outputFailure == null) {
                out.write(bytes, 0, length);
            }
        } catch (IOException e) {
            outputFailure = e;
        }
    }

    synchronized void flush() {
        try {
            if (outputFailure == null) {
                out.flush();
            }
        } catch (IOException e) {
            outputFailure = e;
        }
    }

    synchronized @Nullable IOException outputFailure() {
        return outputFailure;
    }

    synchronized void warn(String line) {
        flush();
        err.writeBytes(EscapedText.bytes(ErrorLine.printable(line) + "\n").toByteArray());
        err.flush();
    }
}
