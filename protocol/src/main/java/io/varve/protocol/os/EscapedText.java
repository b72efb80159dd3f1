package io.varve.protocol.os;

import com.google.protobuf.ByteString;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;

/**
 * Holds arbitrary bytes, such as a file name or an argument, in a string, as Python's "surrogateescape" does. Valid UTF-8
 * becomes an ordinary string. Otherwise each byte above 127 becomes a lone surrogate, which no real text contains.
 */
public final class EscapedText {
    private static final int ESCAPE = 0xDC00;

    private EscapedText() {}

    /** The original bytes of such a string, or of a part of one. */
    public static ByteString bytes(String text) {
        ByteString plain = ByteString.copyFromUtf8(text);
        if (plain.toStringUtf8().equals(text)) {
            return plain;
        }
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        text.codePoints().forEach(point -> {
            if ((point & ~0xFF) == ESCAPE) {
                bytes.write(point);
            } else {
                bytes.writeBytes(Character.toString(point).getBytes(StandardCharsets.UTF_8));
            }
        });
        return ByteString.copyFrom(bytes.toByteArray());
    }

    /** The opposite of {@link #bytes}. */
    public static String text(ByteString bytes) {
        if (bytes.isValidUtf8()) {
            return bytes.toStringUtf8();
        }
        StringBuilder text = new StringBuilder();
        for (byte value : bytes.toByteArray()) {
            text.append((char) (value < 0 ? ESCAPE | Byte.toUnsignedInt(value) : value));
        }
        return text.toString();
    }
}
