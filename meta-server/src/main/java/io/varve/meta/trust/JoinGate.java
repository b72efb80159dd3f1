package io.varve.meta.trust;

import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Gss;
import io.varve.protocol.identity.KerberosAcceptor;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.meta.LeaderLine;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Enrolment;
import io.varve.protocol.wire.KerberosGrant;
import io.varve.protocol.wire.KerberosProof;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.TrustReply;
import io.varve.protocol.wire.TrustRequest;
import java.io.IOException;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Semaphore;
import java.util.function.BiConsumer;

/** All that a guest can reach, on any meta server: it carries a request to join, or for a Kerberos pass, to the leader. */
public final class JoinGate implements Service, AutoCloseable {
    private static final int MAX_WAITING = 16;
    private static final int MAX_WAITING_WITH_KERBEROS = 256;
    private static final Duration PATIENCE = Duration.ofSeconds(20);
    /** Short, since every login waits behind one that went to a frozen leader. */
    private static final Duration LOGIN_LIMIT = Duration.ofSeconds(5);
    /** What should be the same on every host. */
    private static final List<Setting<?>> SHARED = List.of(
            Setting.CLUSTER_ID,
            Setting.REPLICATION,
            Setting.BLOCK_SIZE,
            Setting.CLUSTER_WAIT,
            Setting.REPAIR_GRACE,
            Setting.SCRUB_PERIOD,
            Setting.TRASH_KEEP,
            Setting.HDFS_AUTHORITIES,
            Setting.CERTIFICATE_LIFE,
            Setting.KERBEROS_PRINCIPAL,
            Setting.KERBEROS_KEYTAB,
            Setting.KERBEROS_USERS,
            Setting.PROXY_USERS,
            Setting.AUDIT_KEEP);

    private final Config config;
    private final LeaderLine leader;
    private final Transport transport;
    private final BiConsumer<String, String> onRefusal;
    private final ExecutorService thread = Threads.pool("varve-guests", 1);
    private final Semaphore places;

    public JoinGate(Transport transport, Config config, BiConsumer<String, String> onRefusal) throws FsException {
        this.config = config;
        this.onRefusal = onRefusal;
        this.transport = transport;
        places = new Semaphore(config.usesKerberos() ? MAX_WAITING_WITH_KERBEROS : MAX_WAITING);
        leader = new LeaderLine(transport, config, PATIENCE);
    }

    @Override
    public void handle(Call call) throws FsException {
        Enrolment request = call.header(Enrolment.parser());
        if (!places.tryAcquire()) {
            throw FsException.of(Code.EBUSY, "Too many are joining at once; try again.");
        }
        thread.execute(() -> {
            try {
                call.reply(request.hasKerberos() ? pass(call, request.getKerberos()) : enrol(request));
            } catch (IOException | RuntimeException e) {
                onRefusal.accept(call.connection().toString(), String.valueOf(e.getMessage()));
                call.fail(e);
            } finally {
                places.release();
            }
        });
    }

    @Override
    public void close() {
        thread.shutdownNow();
    }

    private TrustReply pass(Call call, KerberosProof proof) throws IOException {
        String principal = config.get(Setting.KERBEROS_PRINCIPAL);
        if (principal.isEmpty()) {
            throw FsException.of(Code.EACCES, "The meta server's configuration has no kerberos-principal.");
        } else if (!call.connection().isOpen()) {
            throw FsException.of(Code.UNREACHABLE, "The guest has left.");
        }
        X509Certificate guest = Objects.requireNonNull(call.peer().certificate());
        KerberosAcceptor.Accepted accepted = new KerberosAcceptor(config, KerberosAcceptor.serviceOf(principal))
                .accept(
                        proof.getToken(),
                        Gss.binding(transport.credential().fromFile().certificate(), guest, proof.getOnBehalfOf()),
                        proof.getOnBehalfOf());
        TrustRequest.Builder request = TrustRequest.newBuilder()
                .setKerberos(accepted.login().toBuilder()
                        .setPublicKey(ByteString.copyFrom(guest.getPublicKey().getEncoded())));
        TrustReply reply = leader.call(MetaRequest.newBuilder().setTrust(request), LOGIN_LIMIT)
                .getTrust();
        return reply.toBuilder()
                .setKerberos(KerberosGrant.newBuilder()
                        .setToken(accepted.answer())
                        .addAllAuthorities(
                                Lists.transform(TrustedAuthorities.of(config).all(), Certificates::bytes))
                        .setUserName(accepted.login().getUserName()))
                .build();
    }

    private TrustReply enrol(Enrolment request) throws IOException {
        List<String> members = leader.call(MetaRequest.newBuilder().setProbe(Empty.getDefaultInstance()))
                .getLeadership()
                .getMembersList();
        TrustReply.Builder reply = leader.ask(TrustRequest.newBuilder().setEnrol(request)).toBuilder()
                .setAuthority(Certificates.bytes(TrustedAuthorities.of(config).newest()))
                .putSettings(Setting.META_SERVERS.key(), String.join(", ", members));
        for (Setting<?> setting : SHARED) {
            String value = config.written(setting);
            if (value != null) {
                reply.putSettings(setting.key(), value);
            }
        }
        for (String section : config.sectionNames()) {
            String listen = config.section(section).written(Setting.LISTEN);
            if (section.startsWith("web-") && listen != null) {
                reply.putWebDaemons(section, listen);
            }
        }
        return reply.build();
    }
}
