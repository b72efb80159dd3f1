package io.varve.meta.trust;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.meta.apply.Machine;
import io.varve.meta.state.TrustTable;
import io.varve.meta.stored.KeyState;
import io.varve.meta.stored.Trust;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.meta.upkeep.Settings;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.CertificateAuthority.Terms;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.Subjects;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Holdings;
import io.varve.protocol.wire.KeyStatus;
import io.varve.protocol.wire.KeyStatus.Stage;
import io.varve.protocol.wire.TrustRequest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Who may confirm a stage of a rotation for a host, and what a restore makes of an unfinished one. */
class RotationRecordsTest {
    private static final long HOST = 7;
    private static final Duration LIFE = Duration.ofDays(30);

    private final Machine machine = new Machine();
    private final TrustTable table = machine.state.trust;
    private final UUID cluster = UUID.randomUUID();
    private Config config;
    private CertificateAuthority first;
    private CertificateAuthority second;
    private X509Certificate own;

    @BeforeEach
    void found(@TempDir Path folder) throws IOException {
        config = Config.blank(folder.resolve("varve.conf"))
                .with(Setting.CLUSTER_ID, cluster.toString())
                .with(Setting.LISTEN, "127.0.0.1:7000")
                .with(Setting.HOST, "box");
        first = CertificateAuthority.create(folder.resolve("keys"), cluster);
        second = CertificateAuthority.successor(cluster, 100);
        first.issue(Terms.ofNode(HOST, "box", "127.0.0.1", LIFE), config.credential());
        own = Credential.read(config.credential()).certificate();
        table.apply(Founding.trust(config, List.of(), table), 0);
        Files.delete(folder.resolve("keys/ca.p12"));
    }

    @AfterEach
    void close() {
        machine.close();
    }

    @Test
    void aPassCannotReportForItsHost() throws IOException {
        X509Certificate pass = first.sign(
                Terms.ofUser(HOST, Caller.newBuilder().setUid(1001).build(), Duration.ofHours(1)),
                Certificates.newKeyPair().getPublic());

        assertThatThrownBy(() -> report(pass, own, holdings())).hasMessageContaining("you are user 1001");
    }

    @Test
    void aMirrorsCopyIsWaitedForAndGetsItsCertificateWithoutConfirmingForItsHost() throws Exception {
        report(own, own, holdings().setCopy("a mirror"));
        reachClientsStage();
        assertThat(awaited()).containsExactly("a mirror");

        X509Certificate renewed =
                report(own, own, holdings().setCopy("a mirror")).certificate();
        assertThat(Certificates.generation(renewed)).isEqualTo(100);
        assertThat(awaited()).containsExactly("a mirror");
        report(renewed, renewed, holdings().setCopy("a mirror"));
        assertThat(awaited()).isEmpty();
        assertThat(table.identity(HOST).getConfirmedRevision()).isZero();
    }

    @Test
    void aRenewalThatTheBackupMissedIsRecorded() throws Exception {
        X509Certificate later = first.sign(Terms.of(own, LIFE.multipliedBy(2)), own.getPublicKey());
        report(later, later, holdings());

        assertThat(table.identity(HOST).getExpiresMillis())
                .isEqualTo(Certificates.expiry(later).toEpochMilli());
    }

    @Test
    void aBackupFromBeforeAnUnfinishedRotationIssuesNothingUnderTheOldAuthority() throws IOException {
        TrustedAuthorities.of(config)
                .learn(KeyStatus.newBuilder()
                        .setNewestAuthority(Certificates.bytes(second.certificate()))
                        .build());
        RestoredKeys.reconcile(config, machine.state);

        assertThatThrownBy(new Issuers(table, config)::current).hasMessageContaining("rotate-keys");
        assertThat(table.keys().getStatus().getOldestGeneration()).isZero();
    }

    @Test
    void aBackupFromDuringARotationGivesAHostWithoutKeysSomeThatItsPeersTrust(@TempDir Path other) throws IOException {
        reachClientsStage();
        Config bare =
                config.with(Setting.CREDENTIAL, other + "/node.p12").with(Setting.CA_CERTIFICATE, other + "/ca.pem");
        RestoredKeys.reconcile(bare, machine.state);

        X509Certificate issued = Credential.read(bare.credential()).certificate();
        assertThat(Certificates.readAll(bare.caCertificate()))
                .containsExactly(first.certificate(), second.certificate());
        assertThat(Certificates.generation(issued)).isZero();
        assertThat(new PeerVetting(table).isMetaHost(issued)).isTrue();
        assertThat(table.stage()).isEqualTo(Stage.SETTLED);
    }

    @Test
    void aBackupWhoseAuthorityIsReplacedIsRefusedWhereTheCredentialIsLost() throws IOException {
        CertificateAuthority.publish(second.certificate(), config.caCertificate());
        Files.delete(config.credential());

        assertThatThrownBy(() -> RestoredKeys.reconcile(config, machine.state))
                .hasMessageContaining("has been replaced");
    }

    private void reachClientsStage() throws IOException {
        KeyState.Builder keys = table.nextKeys().setGeneration(100);
        keys.setOther(keys.getCurrent().toBuilder().setAuthority(table.authority()))
                .getCurrentBuilder()
                .setAuthority(second.toBytes());
        keys.getStatusBuilder().setStage(Stage.CLIENTS).setNewestAuthority(Certificates.bytes(second.certificate()));
        table.apply(Trust.newBuilder().setKeys(keys).build(), 0);
        TrustedAuthorities.of(config).learn(keys.getStatus());
    }

    private Holdings.Builder holdings() {
        return Holdings.newBuilder().setNewestAuthority(Certificates.bytes(second.certificate()));
    }

    private Renewals.Decision report(X509Certificate shown, X509Certificate about, Holdings.Builder holdings)
            throws Exception {
        Renewals.Decision decision = new Renewals(context(), new Issuers(table, config), config)
                .decide(
                        Subjects.identify(shown),
                        TrustRequest.newBuilder()
                                .setRenew(Certificates.bytes(about))
                                .setHoldings(holdings)
                                .build());
        table.apply(Trust.newBuilder().addIdentities(decision.identity()).build(), 0);
        return decision;
    }

    private List<String> awaited() throws FsException {
        return new AuthorityRotation(context(), null, null, null).status().getProcessesList();
    }

    private LeaderContext context() throws FsException {
        return new LeaderContext(
                machine.state,
                (command, then) -> {},
                Settings.of(config),
                () -> 0,
                System::currentTimeMillis,
                new Random(1),
                Runnable::run);
    }
}
