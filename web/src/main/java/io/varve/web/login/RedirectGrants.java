package io.varve.web.login;

import com.google.common.base.Ascii;
import com.google.common.hash.HashFunction;
import com.google.common.hash.Hashing;
import com.google.common.io.BaseEncoding;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.web.wire.Login;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import org.jspecify.annotations.Nullable;

/**
 * Carries a Kerberos login through WebHDFS's redirect, which clients follow without a ticket, as they do to a DataNode. A
 * grant is the login under a signature that covers the operation and the path, so it is good for nothing else.
 */
public final class RedirectGrants {
    private static final String PARAMETER = "grant";
    private static final BaseEncoding TEXT = BaseEncoding.base64Url().omitPadding();

    private final HashFunction mac = Hashing.hmacSha256(Secrets.fresh().toByteArray());

    /** A parameter for the redirect's URL, with the ampersand that ends it. */
    public String issue(Exchange exchange, Login login) throws HttpException {
        ByteString content = login.toByteString();
        ByteString grant = ByteString.copyFrom(signature(exchange, content)).concat(content);
        return PARAMETER + "=" + TEXT.encode(grant.toByteArray()) + "&";
    }

    /** Null unless the request has a grant that was issued for it. The login may have ended since. */
    public @Nullable Login redeem(Exchange exchange) throws HttpException {
        String text = exchange.target().text(PARAMETER);
        ByteString grant = ByteString.copyFrom(TEXT.canDecode(text) ? TEXT.decode(text) : new byte[0]);
        int split = mac.bits() / Byte.SIZE;
        if (grant.size() < split
                || !exchange.target().flag("data")
                || !MessageDigest.isEqual(
                        grant.substring(0, split).toByteArray(), signature(exchange, grant.substring(split)))) {
            return null;
        }
        try {
            return Login.parseFrom(grant.substring(split));
        } catch (InvalidProtocolBufferException e) {
            throw new IllegalStateException("This process has signed a login that it cannot read.", e);
        }
    }

    private byte[] signature(Exchange exchange, ByteString login) {
        String operation = Ascii.toUpperCase(exchange.target().text("op"));
        String path = exchange.target().path();
        return mac.newHasher()
                .putInt(operation.length())
                .putInt(path.length())
                .putString(operation + path, StandardCharsets.UTF_16LE)
                .putBytes(login.toByteArray())
                .hash()
                .asBytes();
    }
}
