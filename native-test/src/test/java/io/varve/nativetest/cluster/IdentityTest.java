package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.net.HostAndPort;
import com.google.protobuf.ByteString;
import io.varve.client.api.ClusterAdmin;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Failure;
import io.varve.protocol.wire.Handle;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.time.Duration;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Authentication, and how the servers handle bad requests. */
class IdentityTest {
    private static final Caller ROOT = Caller.getDefaultInstance();
    private static final Caller ADA =
            Caller.newBuilder().setUid(4001).setGid(4001).build();
    private static final byte VERSION = (byte) 0xA1;
    private static final int FAILURE_FRAME = 2;

    private static LocalCluster cluster;
    private static ClusterPath top;
    private static Config overTls;
    private static Config asAda;

    @BeforeAll
    static void makeFilesAndAUser() throws IOException {
        cluster = LocalCluster.shared();
        top = ClusterPath.of(cluster.newDirectory());
        cluster.shell().ok("cd $MNT" + top + "\n" + """
                mkdir -m 700 private
                mkdir -m 777 public
                echo secret > private/readable
                echo news > public/news
                """);
        Path credential = cluster.scratch().resolve("ada.p12");
        CertificateAuthority.open(cluster.dir().resolve("keys")).issueUser(ADA, credential);
        overTls = cluster.config().with(Setting.LOCAL_SOCKETS, "false");
        asAda = overTls.with(Setting.CREDENTIAL, credential.toString());
    }

    @ParameterizedTest
    @ValueSource(strings = {"meta-1", "chunk-1"})
    void aClientWithoutACertificateGetsNoAnswer(String server) {
        assertThatThrownBy(() -> send(server, new KeyManager[0], frame(VERSION, 0, 0)))
                .isInstanceOf(IOException.class)
                .hasMessageMatching("(?i).*(certificate|reset|broken pipe).*");
    }

    @Test
    void aCertificateFromAnotherAuthorityIsRefused() throws IOException {
        Path keys = cluster.scratch().resolve("other-keys");
        CertificateAuthority.create(keys, overTls.get(Setting.CLUSTER_ID)).issueNode("local", keys.resolve("node.p12"));

        Result result = cluster.shell().with("KEYS", keys).run("""
                { printf 'local-sockets = false\\ncredential = %s\\nca-certificate = %s\\n' $KEYS/node.p12 $DIR/keys/ca.pem
                  cat $VARVE_CONF; } > $KEYS/varve.conf
                varve status --conf $KEYS/varve.conf
                """);

        assertThat(result.sentence()).contains("certificate is not valid in this cluster");
    }

    @Test
    void aUsersCertificateActsOnlyAsThatUser() throws IOException {
        try (VarveClient client = VarveClient.connect(asAda);
                ClusterAdmin admin = new ClusterAdmin(asAda, Duration.ofSeconds(10))) {
            VarveFiles claimingRoot = new VarveFiles(client.as(ROOT), Limits.ROOT_INODE);
            ClusterPath own = top.child("public").child("own");
            try (OutputStream out = claimingRoot.newOutputStream(own)) {
                out.write(42);
            }

            assertThat(claimingRoot.stat(own).attributes().getUid()).isEqualTo(ADA.getUid());
            assertThat(claimingRoot.newInputStream(top.child("public").child("news")))
                    .hasContent("news");
            refused(Code.EACCES, () -> claimingRoot.stat(top.child("private").child("readable")));
            refused(Code.EPERM, () -> admin.backup(OutputStream.nullOutputStream()));
        }
    }

    @Test
    void knowingAnInodesNumberBypassesNoDirectory() throws IOException {
        try (VarveClient node = cluster.connect();
                VarveClient user = VarveClient.connect(asAda)) {
            long hidden =
                    node.files().stat(top.child("private").child("readable")).inode();
            Handle issued = user.files().stat(top.child("public").child("news")).handle();

            refused(
                    Code.EACCES,
                    () -> user.as(ADA).open(Handle.newBuilder().setInode(hidden).build(), Access.READ));
            refused(
                    Code.EACCES,
                    () -> user.as(ADA).open(issued.toBuilder().setInode(hidden).build(), Access.READ));
        }
    }

    @Test
    void leaveToRunAProgramIsNoLeaveToReadIt() throws IOException {
        ClusterPath program = ClusterPath.of(cluster.newDirectory()).child("program");
        cluster.shell().ok("install -m 711 /bin/true $MNT" + program);
        try (VarveClient user = VarveClient.connect(asAda)) {
            refused(Code.EACCES, () -> user.files().open(program, Access.EXECUTE));
        }
    }

    @Test
    void aUsersCertificateCannotPoseAsAServer() throws IOException {
        String address;
        try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            address = "127.0.0.1:" + probe.getLocalPort();
        }
        try (Transport posing = new Transport(asAda);
                Transport trusting = new Transport(overTls)) {
            posing.listen(address, Service.NONE, 1);

            refused(Code.EACCES, () -> Waits.await(trusting.connect(address, Service.NONE)));
        }
    }

    @Test
    void aLocalUserNeedsNoKeyAndIsCheckedByTheServer() {
        Shell shell = cluster.shell()
                .with("VARVE", Project.installInto(cluster.scratch().resolve("for-ada")))
                .with("JAVA_HOME", System.getProperty("java.home"));
        String asUser = "setpriv --reuid 4001 --regid 4001 --clear-groups $VARVE ";

        Result fsck = shell.run(asUser + "fsck --verify " + top);

        assertThat(fsck.lines()).containsExactly("not checked (permission denied): " + top.child("private"));
        assertThat(fsck.sentence()).contains("0 at risk, 0 lost");
        assertThat(shell.run(asUser + "admin resume-reclaiming").sentence()).contains("you are user 4001");
    }

    @ParameterizedTest
    @ValueSource(strings = {"meta-1", "chunk-1"})
    void anOversizedOrMalformedFrameGetsASentenceAndTheServerGoesOn(String server) throws Exception {
        KeyManager[] keys = {TlsIdentity.load(asAda).keys()};
        long pid = cluster.process(server).pid();

        assertThat(send(server, keys, frame(VERSION, 0, Integer.MAX_VALUE))).startsWith("The frame is too large");
        assertThat(send(server, keys, frame(VERSION, -1, 0))).startsWith("The frame is too large");
        assertThat(send(server, keys, frame((byte) 'G', 0, 0))).startsWith("The frame is malformed");
        assertThat(send(server, keys, frame(VERSION, 2, 0).put((byte) -1).put((byte) -1)))
                .startsWith("The request is malformed");
        assertThat(cluster.process(server).pid()).isEqualTo(pid);
        assertThat(cluster.status().getWritable()).isTrue();
    }

    private static ByteBuffer frame(byte version, int headerBytes, int payloadBytes) {
        return ByteBuffer.allocate(32)
                .put(version)
                .put((byte) 0)
                .putLong(1)
                .putInt(headerBytes)
                .putInt(payloadBytes);
    }

    /** Sends the frame, and returns the error message that comes back. */
    private static String send(String server, KeyManager[] keys, ByteBuffer frame)
            throws IOException, GeneralSecurityException {
        SSLContext tls = SSLContext.getInstance("TLSv1.3");
        tls.init(keys, new TrustManager[] {TlsIdentity.load(overTls).trustNodes()}, null);
        HostAndPort address = HostAndPort.fromString(cluster.address(server));
        try (Socket socket = tls.getSocketFactory().createSocket(address.getHost(), address.getPort())) {
            socket.setSoTimeout(20_000);
            socket.getOutputStream().write(ByteString.copyFrom(frame.flip()).toByteArray());
            DataInputStream in = new DataInputStream(socket.getInputStream());
            assertThat(in.readByte()).isEqualTo(VERSION);
            assertThat(in.read()).isEqualTo(FAILURE_FRAME);
            in.skipNBytes(Long.BYTES);
            int headerBytes = in.readInt();
            in.skipNBytes(Integer.BYTES);
            return Failure.parseFrom(in.readNBytes(headerBytes)).getSentence();
        }
    }

    private static void refused(Code code, ThrowingCallable call) {
        assertThatThrownBy(call)
                .isInstanceOfSatisfying(
                        FsException.class, e -> assertThat(e.code()).isEqualTo(code));
    }
}
