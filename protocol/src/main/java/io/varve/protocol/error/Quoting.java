package io.varve.protocol.error;

import com.google.protobuf.ByteString;
import com.google.protobuf.TextFormat;

/** Quotes users' text for a log, with C escapes, so that it cannot end the value or the line, or control a terminal. */
public final class Quoting {
    private Quoting() {}

    public static String of(ByteString bytes) {
        return bytes.isValidUtf8() ? of(bytes.toStringUtf8()) : '"' + TextFormat.escapeBytes(bytes) + '"';
    }

    /** For a table or a list, where ordinary text needs no quotes. */
    public static String unlessPlain(ByteString bytes) {
        return bytes.isValidUtf8() && bytes.toStringUtf8().codePoints().allMatch(Quoting::isPlain)
                ? bytes.toStringUtf8()
                : of(bytes);
    }

    public static String of(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        text.codePoints().forEach(character -> {
            if (isPlain(character)) {
                quoted.appendCodePoint(character);
            } else {
                quoted.append(TextFormat.escapeBytes(ByteString.copyFromUtf8(Character.toString(character))));
            }
        });
        return quoted.append('"').toString();
    }

    private static boolean isPlain(int character) {
        return switch (Character.getType(character)) {
            case Character.CONTROL, Character.FORMAT, Character.LINE_SEPARATOR, Character.PARAGRAPH_SEPARATOR -> false;
            default -> character != '"' && character != '\\';
        };
    }
}
