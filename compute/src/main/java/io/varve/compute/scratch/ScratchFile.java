package io.varve.compute.scratch;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;

/** A task's temporary file, which is appended to and read at any position, by one thread at a time. */
public interface ScratchFile extends Closeable {
    long size() throws IOException;

    void append(byte[] bytes, int offset, int length) throws IOException;

    /** Fills the target, or throws EOFException. */
    void read(long position, ByteBuffer target) throws IOException;

    /** Ends the appends. Only then can the file be opened again. */
    default void finish() throws IOException {}
}
