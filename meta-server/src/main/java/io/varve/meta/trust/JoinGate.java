package io.varve.meta.trust;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.meta.LeaderLine;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Enrolment;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.TrustReply;
import io.varve.protocol.wire.TrustRequest;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Semaphore;
import java.util.function.BiConsumer;

/** All that a guest can reach, on any meta server: it carries a request to join to the leader. */
public final class JoinGate implements Service, AutoCloseable {
    private static final int MAX_WAITING = 16;
    private static final Duration PATIENCE = Duration.ofSeconds(20);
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
            Setting.AUDIT_KEEP);

    private final Config config;
    private final LeaderLine leader;
    private final BiConsumer<String, String> onRefusal;
    private final ExecutorService thread = Threads.pool("varve-guests", 1);
    private final Semaphore places = new Semaphore(MAX_WAITING);

    public JoinGate(Transport transport, Config config, BiConsumer<String, String> onRefusal) throws FsException {
        this.config = config;
        this.onRefusal = onRefusal;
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
                call.reply(enrol(request));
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
