package io.varve.fuse.libc;

import com.google.protobuf.ByteString;
import java.nio.charset.Charset;
import java.util.Arrays;

/**
 * Encodes local paths and arguments as the JVM itself would for the kernel. It is not for names inside the mount, which
 * are always bytes.
 */
public final class NativeText {
    private static final Charset CHARSET = Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8"));

    private NativeText() {}

    public static ByteString bytes(String text) {
        return ByteString.copyFrom(text, CHARSET);
    }

    public static byte[] terminated(String text) {
        return terminated(bytes(text));
    }

    public static byte[] terminated(ByteString bytes) {
        return Arrays.copyOf(bytes.toByteArray(), bytes.size() + 1);
    }
}
