package io.varve.compute.options;

import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Code;

/** Turns a shell command that a user typed into the fields of a job. */
public final class ShellCommands {
    private static final int NAME_CHARACTERS = 40;

    private ShellCommands() {}

    public static String nameFor(String command) {
        String valid = EscapedText.bytes(command).toStringUtf8();
        return valid.codePointCount(0, valid.length()) <= NAME_CHARACTERS
                ? valid
                : valid.substring(0, valid.offsetByCodePoints(0, NAME_CHARACTERS)) + "...";
    }

    /** Refuses an empty command, which most likely comes from a shell variable that was not set. */
    public static ByteString command(String given) throws FsException {
        if (given.isBlank()) {
            throw FsException.of(Code.EINVAL, "A command cannot be empty; 'cat' passes lines on.");
        }
        return EscapedText.bytes(given);
    }
}
