package io.varve.meta.trust;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Trust;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.CertificateAuthority.Terms;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.wire.Caller;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FoundingTest {
    private static final long ID = 7;

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aMetaServerRenewsItsExpiredCertificateUnlessItWasRevokedHoweverLongAgo(boolean revoked, @TempDir Path folder)
            throws IOException {
        UUID cluster = UUID.randomUUID();
        Config config = Config.blank(folder.resolve("varve.conf"))
                .with(Setting.CLUSTER_ID, cluster.toString())
                .with(Setting.LISTEN, "127.0.0.1:1");
        CertificateAuthority.create(folder.resolve("keys"), cluster)
                .issue(Terms.ofNode(ID, "box", "127.0.0.1", Duration.ofHours(-1)), config.credential());
        try (MetaState state = MetaState.empty(ByteString.copyFromUtf8("secret"), Caller.getDefaultInstance(), 0)) {
            Trust.Builder founding = Founding.trust(config, List.of(), state.trust).toBuilder();
            founding.getIdentitiesBuilder(0).setRevoked(revoked);
            state.trust.apply(founding.build(), 0);
            state.trust.apply(Trust.getDefaultInstance(), Long.MAX_VALUE);

            Founding.renewIfInvalid(TlsIdentity.load(config), state.trust);
        }

        var saved = Credential.read(config.credential()).certificate();
        assertThat(Certificates.isValid(saved, Instant.now())).isEqualTo(!revoked);
        assertThat(Certificates.identity(saved)).isEqualTo(ID);
    }
}
