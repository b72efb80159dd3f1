package io.varve.compute.jvm;

import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** One end of the two pipes between a daemon and a task JVM: messages, with raw bytes after some. */
public final class Pipes {
    /**
     * The descriptors of the pipes in the task JVM. They are not stdin and stdout, so nothing that the job prints can
     * corrupt the protocol.
     */
    public static final int ORDERS_FD = 3;

    public static final int EVENTS_FD = 4;
    public static final int MAX_READ_BYTES = 1 << 20;

    /** Set in an encrypted cluster, where the task's own folder is in memory: a folder on disk, for encrypted spills. */
    public static final String SPILLS_VARIABLE = "VARVE_SPILLS";

    private static final int MAX_MESSAGE_BYTES = 2 << 20;
    private static final int BUFFER_BYTES = 64 << 10;

    private final DataInputStream in;
    private final DataOutputStream out;

    public Pipes(InputStream in, OutputStream out) {
        this.in = new DataInputStream(new BufferedInputStream(in, BUFFER_BYTES));
        this.out = new DataOutputStream(new BufferedOutputStream(out, BUFFER_BYTES));
    }

    public void send(MessageLite message) throws IOException {
        out.writeInt(message.getSerializedSize());
        message.writeTo(out);
        out.flush();
    }

    /** Throws EOFException when the other end has gone. */
    public <T> T receive(Parser<T> parser) throws IOException {
        int length = in.readInt();
        if (length < 0 || length > MAX_MESSAGE_BYTES) {
            throw new IOException("A message between the task and its daemon is too long.");
        }
        byte[] bytes = new byte[length];
        in.readFully(bytes);
        return parser.parseFrom(bytes);
    }

    public DataInputStream in() {
        return in;
    }

    public OutputStream out() {
        return out;
    }
}
