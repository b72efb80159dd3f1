package io.varve.meta.audit;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import com.google.protobuf.TextFormat;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.wire.Failure;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * One line of the audit log, before it is spelt.
 *
 * @param uid negative if the caller never got as far as having one
 * @param identity zero on a Unix socket
 * @param detail Varve's own words, never a user's
 */
record AuditEntry(
        long millis,
        String op,
        long uid,
        String from,
        long identity,
        ByteString path,
        ByteString target,
        String detail,
        @Nullable Failure failure) {
    private static final int MAX_REASON_CHARACTERS = 400;

    void appendTo(StringBuilder line) {
        line.append("time=").append(Instant.ofEpochMilli(millis)).append(" op=").append(op);
        line.append(" result=").append(failure == null ? "ok" : failure.getCode());
        if (uid >= 0) {
            line.append(" uid=").append(uid);
        }
        quote(line.append(" from="), from);
        if (identity != 0) {
            line.append(" identity=").append(Revocations.spell(identity));
        }
        if (!path.isEmpty()) {
            quote(line.append(" path="), path);
        }
        if (!target.isEmpty()) {
            quote(line.append(" target="), target);
        }
        line.append(detail);
        if (failure != null) {
            quote(line.append(" reason="), Ascii.truncate(failure.getSentence(), MAX_REASON_CHARACTERS, "..."));
        }
        line.append('\n');
    }

    private static void quote(StringBuilder line, ByteString bytes) {
        if (bytes.isValidUtf8()) {
            quote(line, bytes.toStringUtf8());
        } else {
            line.append('"').append(TextFormat.escapeBytes(bytes)).append('"');
        }
    }

    /** As in C, so that no name can end the value or the line, or steer a terminal. */
    private static void quote(StringBuilder line, String text) {
        line.append('"');
        for (int i = 0; i < text.length(); i = text.offsetByCodePoints(i, 1)) {
            int character = text.codePointAt(i);
            if (isPlain(character)) {
                line.appendCodePoint(character);
            } else {
                line.append(TextFormat.escapeBytes(ByteString.copyFromUtf8(Character.toString(character))));
            }
        }
        line.append('"');
    }

    private static boolean isPlain(int character) {
        return switch (Character.getType(character)) {
            case Character.CONTROL, Character.FORMAT, Character.LINE_SEPARATOR, Character.PARAGRAPH_SEPARATOR -> false;
            default -> character != '"' && character != '\\';
        };
    }
}
