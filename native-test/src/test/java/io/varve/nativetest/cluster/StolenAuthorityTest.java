package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.client.api.ClusterAdmin;
import io.varve.meta.raft.RaftWire;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.CertificateAuthority.Terms;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What a copy of the CA's key is worth before, during and after a rotation, in a cluster on one machine. */
@Tag("long")
class StolenAuthorityTest {
    private static final Duration YEAR = Duration.ofDays(365);

    private final LocalCluster cluster = LocalCluster.start("--chunk-servers 1");
    private final Shell shell = cluster.shell().within(Duration.ofMinutes(2));

    @AfterEach
    void stop() {
        cluster.close();
    }

    @Test
    void noCertificateThatItSignsIsGivenTheNewKeys() throws IOException {
        CertificateAuthority stolen = CertificateAuthority.open(cluster.dir().resolve("keys"));
        shell.ok(
                "$(varve admin invite --roles none | sed s/sudo//) --name spare --address 127.0.0.9 --conf spare/varve.conf");
        Credential spare = Credential.read(cluster.scratch().resolve("spare/keys/node.p12"));
        long metaHost = Certificates.identity(
                Credential.read(cluster.config().credential()).certificate());
        KeyPair own = Certificates.newKeyPair();
        Config stranger = holding(
                "stranger",
                new Credential(
                        own.getPrivate(),
                        stolen.sign(
                                Terms.ofNode(7, "x", "127.0.0.7", CertificateAuthority.LIFETIME), own.getPublic())));
        Config twin = holding(
                "twin",
                new Credential(
                        own.getPrivate(),
                        stolen.sign(Terms.ofNode(metaHost, "local", "127.0.0.1", YEAR), own.getPublic())));
        Config renamed = holding(
                "renamed",
                new Credential(
                        spare.key(),
                        stolen.sign(
                                Terms.ofNode(Certificates.identity(spare.certificate()), "spare", "127.0.0.2", YEAR),
                                spare.certificate().getPublicKey())));
        Config promoted = holding(
                "promoted",
                new Credential(
                        spare.key(),
                        stolen.sign(
                                Terms.of(spare.certificate(), YEAR).withRoles(HostRole.ALL),
                                spare.certificate().getPublicKey())));
        shell.ok("$(varve admin invite --user away:1002:1002) --name away --conf away/varve.conf");

        try (Transport early = new Transport(twin)) {
            Connection open = Waits.await(early.connect(cluster.address("meta-1"), Service.NONE));
            assertThat(shell.run("varve admin rotate-keys --limit 15s").sentence())
                    .contains("waits for spare, away@away");
            assertThat(open.isOpen()).isFalse();
        }
        for (Config forged : List.of(stranger, twin, renamed)) {
            assertThatThrownBy(() -> backUp(forged)).hasMessageMatching("(?s).*(not valid|No meta server).*");
        }
        assertThatThrownBy(() -> backUp(promoted)).hasMessageContaining("role meta");

        shell.ok("varve admin revoke spare; varve admin revoke away; varve admin rotate-keys");
        assertThatThrownBy(() -> backUp(twin)).hasMessageContaining("certificate is not valid");
        backUp(cluster.config().with(Setting.LOCAL_SOCKETS, "false"));
        assertThat(shell.ok("echo alive > $MNT/file; varve fs -cat /file")).isEqualTo("alive\n");
    }

    @Test
    void aHostWithoutTheRoleIsNotTakenForAServer() throws IOException {
        shell.ok(
                "$(varve admin invite --roles none | sed s/sudo//) --name spare --address 127.0.0.9 --conf spare/varve.conf");
        Config spare =
                Config.load(cluster.scratch().resolve("spare/varve.conf")).with(Setting.LOCAL_SOCKETS, "false");
        String address;
        try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            address = "127.0.0.1:" + probe.getLocalPort();
        }
        try (Transport posing = new Transport(spare);
                Transport trusting = new Transport(cluster.config())) {
            posing.listen(address, Service.NONE, 1);
            for (HostRole role : HostRole.ALL) {
                assertThatThrownBy(() -> Waits.await(trusting.to(role).connect(address, Service.NONE)))
                        .hasMessageContaining("does not have the role " + role.word());
            }
            Connection meta = Waits.await(posing.connect(cluster.address("meta-1"), Service.NONE));
            assertThatThrownBy(() -> Waits.await(RaftWire.hello(meta))).hasMessageContaining("role meta");
        }
    }

    @Test
    void aStandingMirrorFollowsTheRotationOfItsTarget() {
        try (LocalCluster source = LocalCluster.start("--chunk-servers 1")) {
            Shell from = source.shell().within(Duration.ofMinutes(2)).with("TARGET", cluster.conf());
            from.ok("mkdir $MNT/data; echo before > $MNT/data/file; varve mirror /data --to $TARGET /copy --every 10s");
            from.ok("echo between > $MNT/data/file");
            Await.until(
                    "the standing mirror has run",
                    () -> shell.run("cat $MNT/copy/file")
                            .stdout()
                            .toStringUtf8()
                            .equals("between\n"));

            shell.ok("varve admin rotate-keys");

            from.ok("echo after > $MNT/data/file");
            Await.until(
                    "the mirror goes on",
                    () -> shell.run("cat $MNT/copy/file")
                            .stdout()
                            .toStringUtf8()
                            .equals("after\n"));
        }
    }

    private Config holding(String name, Credential credential) throws IOException {
        Path file = Files.createDirectory(cluster.scratch().resolve(name)).resolve("node.p12");
        credential.create(file);
        return cluster.config().with(Setting.LOCAL_SOCKETS, "false").with(Setting.CREDENTIAL, file.toString());
    }

    private static void backUp(Config config) throws IOException {
        try (ClusterAdmin admin = new ClusterAdmin(config, Duration.ofSeconds(3))) {
            admin.backup(OutputStream.nullOutputStream());
        }
    }
}
