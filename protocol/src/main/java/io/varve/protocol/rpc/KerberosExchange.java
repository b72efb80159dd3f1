package io.varve.protocol.rpc;

import com.google.common.base.Ascii;
import com.google.common.net.HostAndPort;
import com.google.protobuf.ByteString;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.Gss;
import io.varve.protocol.identity.GuestCredential;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.identity.KerberosInitiator;
import io.varve.protocol.identity.Subjects;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Enrolment;
import io.varve.protocol.wire.KerberosProof;
import io.varve.protocol.wire.TrustReply;
import java.io.IOException;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/**
 * Exchanges a Kerberos ticket for a pass and the cluster's CAs. TLS begins with neither end knowing the other. The ticket
 * is bound to both ends' keys, so the server's answer to it proves that nobody is in between.
 */
record KerberosExchange(Config config, KerberosInitiator.Tickets tickets, String onBehalfOf) {
    private static final Duration CALL_LIMIT = Duration.ofSeconds(30);

    record Granted(Credential pass, List<X509Certificate> authorities, String name, Caller user) {}

    /** Tries each meta server once, in the order in which they answer, so that a dead one costs no time. */
    Granted run() throws IOException {
        Credential guest = GuestCredential.create();
        Config stranger = Config.blank(Path.of("/"))
                .with(Setting.CLUSTER_ID, new UUID(0, 0).toString())
                .with(Setting.LOCAL_SOCKETS, "false");
        try (Transport transport = new Transport(stranger, TlsIdentity.asStranger(guest))) {
            Map<String, CompletableFuture<Connection>> dials = new HashMap<>();
            for (String address : config.get(Setting.META_SERVERS)) {
                dials.put(address, transport.to(HostRole.META).connect(address, Service.NONE));
            }
            FsException reason = null;
            while (!dials.isEmpty()) {
                String address = (String) Waits.await(CompletableFuture.anyOf(dials.entrySet().stream()
                        .map(dial -> dial.getValue().handle((connection, failure) -> dial.getKey()))
                        .toArray(CompletableFuture<?>[]::new)));
                try {
                    return ask(Waits.await(Objects.requireNonNull(dials.remove(address))), address, guest);
                } catch (FsException e) {
                    if (e.code() == Code.EINTR || e.code() == Code.EPERM) {
                        throw e;
                    }
                    // A refusal says more than that another member is down.
                    reason = reason == null || reason.code() == Code.UNREACHABLE ? e : reason;
                }
            }
            throw Objects.requireNonNull(reason);
        }
    }

    private Granted ask(Connection gate, String address, Credential guest) throws IOException {
        String service = config.get(Setting.KERBEROS_PRINCIPAL)
                .replaceFirst(
                        "(?i)/_HOST@",
                        "/" + Ascii.toLowerCase(HostAndPort.fromString(address).getHost()) + "@");
        KerberosInitiator initiator = new KerberosInitiator(
                service,
                Gss.binding(Objects.requireNonNull(gate.peer().certificate()), guest.certificate(), onBehalfOf));
        Enrolment request = Enrolment.newBuilder()
                .setKerberos(KerberosProof.newBuilder()
                        .setToken(initiator.begin(tickets))
                        .setOnBehalfOf(onBehalfOf))
                .build();
        TrustReply reply = Waits.await(gate.call(request, TrustReply.parser(), CALL_LIMIT));
        initiator.finish(reply.getKerberos().getToken());

        X509Certificate pass = Certificates.parse(reply.getCertificate());
        String cluster = Certificates.clusterOf(pass);
        if (!cluster.equals(config.get(Setting.CLUSTER_ID).toString())) {
            throw FsException.of(
                    Code.EACCES, "%s belongs to cluster %s, and %s is for another.", address, cluster, config.file());
        }
        List<X509Certificate> authorities = new ArrayList<>();
        for (ByteString authority : reply.getKerberos().getAuthoritiesList()) {
            authorities.add(Certificates.parse(authority));
        }
        try {
            return new Granted(
                    new Credential(guest.key(), pass),
                    authorities,
                    reply.getKerberos().getUserName(),
                    Subjects.identify(pass).self());
        } catch (CertificateException e) {
            throw FsException.of(Code.MALFORMED, "%s", e.getMessage());
        }
    }
}
