package io.varve.client.model;

import com.google.protobuf.ByteString;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.StandardCharsets;

/**
 * Names as text, for interfaces such as Hadoop's that cannot hold bytes. A byte that is not part of a UTF-8 character
 * becomes the private-use character U+10FE00 plus its value, which survives being written to a job's files.
 */
public final class NameText {
    private static final int ESCAPE = 0x10FE00;

    private NameText() {}

    public static String of(ByteString name) {
        CharsetDecoder decoder = StandardCharsets.UTF_8.newDecoder();
        ByteBuffer bytes = name.asReadOnlyByteBuffer();
        CharBuffer decoded = CharBuffer.allocate(name.size());
        StringBuilder text = new StringBuilder();
        while (bytes.hasRemaining()) {
            boolean stopped = decoder.decode(bytes, decoded.clear(), true).isError();
            decoded.flip().codePoints().forEach(point -> append(text, point));
            if (stopped) {
                escape(text, bytes.get());
            }
        }
        return text.toString();
    }

    /** The opposite of {@link #of}. */
    public static ByteString bytes(String text) {
        if (text.indexOf(Character.highSurrogate(ESCAPE)) < 0) {
            return ByteString.copyFromUtf8(text);
        }
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        text.codePoints().forEach(point -> bytes.writeBytes(isEscape(point) ? new byte[] {(byte) point} : utf8(point)));
        return ByteString.copyFrom(bytes.toByteArray());
    }

    /** Also escaped are the escapes themselves, and the two spaces that java.net.URI normalises to others. */
    private static void append(StringBuilder text, int point) {
        if (isEscape(point) || point == 0x2000 || point == 0x2001) {
            for (byte value : utf8(point)) {
                escape(text, value);
            }
        } else {
            text.appendCodePoint(point);
        }
    }

    private static void escape(StringBuilder text, byte value) {
        text.appendCodePoint(ESCAPE + Byte.toUnsignedInt(value));
    }

    /** Only bytes above 127 have one, so none can stand for a slash. */
    private static boolean isEscape(int point) {
        return point >= ESCAPE + 0x80 && point <= ESCAPE + 0xFF;
    }

    private static byte[] utf8(int point) {
        return Character.toString(point).getBytes(StandardCharsets.UTF_8);
    }
}
