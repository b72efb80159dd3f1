package io.varve.protocol.meta;

import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.nio.charset.StandardCharsets;

/** What a name in a directory may be. */
public final class FileNames {
    /** The shell's trash, in a user's home. */
    public static final ByteString TRASH = ByteString.copyFromUtf8(".Trash");

    private FileNames() {}

    public static boolean isValid(ByteString name) {
        String text = name.toString(StandardCharsets.ISO_8859_1);
        return !text.isEmpty()
                && text.length() <= Limits.NAME_BYTES
                && !text.equals(".")
                && !text.equals("..")
                && !text.contains("/")
                && !text.contains("\0");
    }

    public static void requireValid(ByteString name) throws FsException {
        if (name.size() > Limits.NAME_BYTES) {
            throw FsException.of(Code.ENAMETOOLONG, "A name holds at most %d bytes.", Limits.NAME_BYTES);
        }
        if (!isValid(name)) {
            throw FsException.of(Code.EINVAL, "A name cannot be empty, '.' or '..', or hold a slash or a NUL.");
        }
    }
}
