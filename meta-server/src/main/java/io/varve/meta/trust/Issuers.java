package io.varve.meta.trust;

import com.google.protobuf.ByteString;
import io.varve.meta.state.TrustTable;
import io.varve.meta.stored.Trust;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.KeyStatus;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** The CAs whose keys the leader has. */
final class Issuers {
    private final TrustTable table;
    private final Config config;
    private final Map<ByteString, CertificateAuthority> parsed = new HashMap<>();

    Issuers(TrustTable table, Config config) {
        this.table = table;
        this.config = config;
    }

    CertificateAuthority current() throws FsException {
        return parse(table.authority());
    }

    /** A server keeps to the old CA until every client trusts the new one. */
    CertificateAuthority forMachine(boolean server) throws FsException {
        return server && table.stage() == KeyStatus.Stage.CLIENTS
                ? parse(table.keys().getOther().getAuthority())
                : current();
    }

    /** A cluster that is older than its trust table logs the CA's key with its first certificate. */
    Trust.Builder keepingAuthority(Trust.Builder change) throws FsException {
        return table.authority().isEmpty() ? change.setAuthority(onDisk()) : change;
    }

    /** Empty if there is none. */
    ByteString stored() throws FsException {
        return table.authority().isEmpty() ? onDisk() : table.authority();
    }

    private ByteString onDisk() throws FsException {
        return table.keys().getGeneration() == 0 ? Founding.authorityOnDisk(config) : ByteString.EMPTY;
    }

    private CertificateAuthority parse(ByteString logged) throws FsException {
        ByteString stored = logged.isEmpty() ? onDisk() : logged;
        if (stored.isEmpty()) {
            throw FsException.of(
                    Code.ENOENT,
                    "The cluster does not have its CA's key; put %s beside the leader's %s, or run 'varve admin rotate-keys'.",
                    CertificateAuthority.KEY_FILE,
                    config.caCertificate());
        }
        if (!parsed.containsKey(stored)) {
            parsed.put(stored, CertificateAuthority.parse(stored));
        }
        return Objects.requireNonNull(parsed.get(stored));
    }
}
