package io.varve.protocol.identity;

import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.Signature;
import java.util.HexFormat;
import java.util.List;
import javax.security.auth.x500.X500Principal;

/**
 * A new key with a self-signed certificate, for one who has nothing from the cluster yet. It is encoded here because
 * Hadoop's jar has no Bouncy Castle, and the JDK cannot make certificates.
 */
public final class GuestCredential {
    private static final int SEQUENCE = 0x30;
    private static final int BIT_STRING = 3;
    private static final int GENERALIZED_TIME = 0x18;
    private static final ByteString SERIAL_NUMBER = hex("020101");
    private static final ByteString ECDSA_WITH_SHA256 = hex("300a06082a8648ce3d040302");
    private static final ByteString NO_UNUSED_BITS = hex("00");

    private GuestCredential() {}

    public static Credential create() throws FsException {
        KeyPair pair = Certificates.newKeyPair();
        ByteString name = ByteString.copyFrom(new X500Principal("CN=" + Subjects.GUEST).getEncoded());
        ByteString signed = der(
                SEQUENCE,
                SERIAL_NUMBER,
                ECDSA_WITH_SHA256,
                name,
                der(SEQUENCE, time("19700101000000Z"), time("99991231235959Z")),
                name,
                ByteString.copyFrom(pair.getPublic().getEncoded()));
        try {
            Signature signer = Signature.getInstance("SHA256withECDSA");
            signer.initSign(pair.getPrivate());
            signer.update(signed.toByteArray());
            ByteString signature = der(BIT_STRING, NO_UNUSED_BITS, ByteString.copyFrom(signer.sign()));
            return new Credential(
                    pair.getPrivate(), Certificates.parse(der(SEQUENCE, signed, ECDSA_WITH_SHA256, signature)));
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException("This JVM has no elliptic curves.", e);
        }
    }

    private static ByteString time(String text) {
        return der(GENERALIZED_TIME, ByteString.copyFromUtf8(text));
    }

    private static ByteString der(int tag, ByteString... parts) {
        ByteString content = ByteString.copyFrom(List.of(parts));
        String length = content.size() < 0x80 ? "%02x" : content.size() < 0x100 ? "81%02x" : "82%04x";
        return hex(("%02x" + length).formatted(tag, content.size())).concat(content);
    }

    private static ByteString hex(String digits) {
        return ByteString.copyFrom(HexFormat.of().parseHex(digits));
    }
}
