package io.varve.meta.audit;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.wire.Failure;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * One line of the audit log, before it is formatted.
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
        line.append(" from=").append(Quoting.of(from));
        if (identity != 0) {
            line.append(" identity=").append(Revocations.spell(identity));
        }
        if (!path.isEmpty()) {
            line.append(" path=").append(Quoting.of(path));
        }
        if (!target.isEmpty()) {
            line.append(" target=").append(Quoting.of(target));
        }
        line.append(detail);
        if (failure != null) {
            line.append(" reason=")
                    .append(Quoting.of(Ascii.truncate(failure.getSentence(), MAX_REASON_CHARACTERS, "...")));
        }
        line.append('\n');
    }
}
