package io.varve.protocol.identity;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Server;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class SignerTest {
    private static final long EXPIRY = 1000;

    private final Signer signer = new Signer(ByteString.copyFromUtf8("the cluster's secret"));
    private final ChunkToken token = signer.token(7, 100, 200, EXPIRY);

    @Test
    void aTokenGrantsItsRangeAndNotAByteMore() {
        assertThatCode(() -> signer.check(token, false, 100, 100, 0)).doesNotThrowAnyException();
        refused(Code.EACCES, () -> signer.check(token, false, 99, 1, 0));
        refused(Code.EACCES, () -> signer.check(token, false, 100, 101, 0));
        refused(Code.EACCES, () -> signer.check(token, false, 150, -1, 0));
        refused(Code.EACCES, () -> signer.check(token, false, Long.MAX_VALUE, Long.MAX_VALUE, 0));
    }

    @Test
    void aTokenGrantsOneKindOfAccessUntilItExpires() {
        ChunkToken write = signer.writeToken(7, 200, List.of(), EXPIRY);

        assertThatCode(() -> signer.check(write, true, 0, 200, EXPIRY)).doesNotThrowAnyException();
        refused(Code.EACCES, () -> signer.check(write, false, 0, 200, 0));
        refused(Code.EACCES, () -> signer.check(token, true, 100, 1, 0));
        refused(Code.TOKEN_EXPIRED, () -> signer.check(token, false, 100, 1, EXPIRY + 1));
    }

    @Test
    void noFieldOfATokenCanBeChanged() {
        List<ChunkToken.Builder> altered = List.of(
                token.toBuilder().setChunk(8),
                token.toBuilder().setStart(0),
                token.toBuilder().setEnd(300),
                token.toBuilder().setWrite(true),
                token.toBuilder().setExpiresMillis(2 * EXPIRY),
                token.toBuilder().addPipeline(Server.newBuilder().setAddress("other:1")),
                token.toBuilder().clearSignature(),
                new Signer(ByteString.copyFromUtf8("another secret")).token(7, 100, 200, EXPIRY).toBuilder());

        altered.forEach(other -> refused(Code.EACCES, () -> signer.check(other.build(), other.getWrite(), 100, 1, 0)));
    }

    @Test
    void aHandleServesOneUserOneInodeAndTheRightsItWasGiven() {
        Handle handle =
                signer.signed(Handle.newBuilder().setInode(42).setReadable(true).build(), 1000);

        assertThat(signer.hasSigned(handle, 1000)).isTrue();
        assertThat(signer.hasSigned(handle, 1001)).isFalse();
        assertThat(signer.hasSigned(handle.toBuilder().setInode(43).build(), 1000))
                .isFalse();
        assertThat(signer.hasSigned(handle.toBuilder().setWritable(true).build(), 1000))
                .isFalse();
    }

    private static void refused(Code code, ThrowingCallable check) {
        assertThatThrownBy(check)
                .isInstanceOfSatisfying(
                        FsException.class, e -> assertThat(e.code()).isEqualTo(code));
    }
}
