package io.varve.cli.setup;

import com.google.protobuf.ByteString;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.identity.JoinToken;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Enrolment;
import io.varve.protocol.wire.TrustReply;
import java.io.IOException;
import java.nio.file.Path;
import java.security.KeyPair;
import java.time.Duration;
import java.util.Objects;
import java.util.UUID;

/** Exchanges a join token for a certificate. The private key is generated here and never sent. */
record JoinExchange(Credential credential, TrustReply reply) {
    private static final Duration CALL_LIMIT = Duration.ofSeconds(30);
    private static final int TRIES = 3;

    /** May refuse the cluster with that id, before the token is spent. */
    interface ClusterCheck {
        void check(String cluster) throws IOException;
    }

    /** The machine is described without its key and the token. */
    static JoinExchange run(String server, JoinToken token, Enrolment.Builder machine, ClusterCheck check)
            throws IOException {
        KeyPair pair = Certificates.newKeyPair();
        Enrolment request = machine.setSecret(token.secret())
                .setPublicKey(ByteString.copyFrom(pair.getPublic().getEncoded()))
                .build();
        Config stranger = Config.blank(Path.of("/"))
                .with(Setting.CLUSTER_ID, UUID.randomUUID().toString())
                .with(Setting.LOCAL_SOCKETS, "false");
        try (Transport transport = new Transport(stranger, TlsIdentity.asGuest(token))) {
            for (int tries = 1; ; tries++) {
                try (Connection gate = connect(transport, server)) {
                    check.check(Certificates.clusterOf(
                            Objects.requireNonNull(gate.peer().certificate())));
                    TrustReply reply = Waits.await(gate.call(request, TrustReply.parser(), CALL_LIMIT));
                    return new JoinExchange(
                            new Credential(pair.getPrivate(), Certificates.parse(reply.getCertificate())), reply);
                } catch (FsException e) {
                    // Retrying with the same key does not count as a second use of the token.
                    if (e.code() != Code.UNREACHABLE || tries == TRIES) {
                        throw e;
                    }
                }
            }
        }
    }

    private static Connection connect(Transport transport, String server) throws FsException {
        try {
            return Waits.await(transport.to(HostRole.META).connect(server, Service.NONE));
        } catch (FsException e) {
            throw e.code() != Code.EACCES
                    ? e
                    : FsException.of(
                            Code.EACCES,
                            "%s is not a meta server of the cluster that made this token, or this machine's date is wrong.",
                            server);
        }
    }
}
