package io.varve.daemon.runtime;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.meta.LeaderLine;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.OwnCredential;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.TrustRequest;
import io.varve.protocol.wire.Vouch;
import java.io.IOException;
import java.nio.file.Files;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs in every daemon and mount. It keeps the machine's certificate and CAs up to date, and obtains short-lived certificates ("passes")
 * for local users, identified by their Unix socket's credentials, so that they can reach other machines without a key
 * of their own.
 */
final class CredentialAgent implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(CredentialAgent.class);
    private static final Duration PATIENCE = Duration.ofSeconds(2);
    private static final long FIRST_ROUND_MILLIS = 2000;
    private static final long ROUND_MILLIS = 5000;
    private static final long ROTATION_ROUND_MILLIS = 500;
    private static final int MAX_WAITING = 256;
    private static final int MAX_REQUEST_BYTES = 1024;

    private final Config config;
    private final Transport transport;
    private final LeaderLine leader;
    private final ScheduledExecutorService thread = Threads.timer("varve-agent");
    private final Semaphore places = new Semaphore(MAX_WAITING);
    private boolean listening;

    CredentialAgent(Config config) throws FsException {
        this.config = config;
        transport = new Transport(config);
        leader = new LeaderLine(transport, config, PATIENCE);
        transport.credential().renewal().followRoles();
        if (Files.isReadable(config.credential())) {
            listen();
            thread.schedule(this::round, FIRST_ROUND_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    Transport transport() {
        return transport;
    }

    @Override
    public void close() {
        thread.shutdownNow();
        transport.close();
    }

    private void round() {
        long pauseMillis = ROUND_MILLIS;
        try {
            listen();
            X509Certificate own = transport.credential().fromFile().certificate();
            pauseMillis = Math.min(pauseMillis, Certificates.life(own).toMillis() / 10);
            leader.catchUp();
            if (transport.credential().renewal().isRotating()) {
                pauseMillis = ROTATION_ROUND_MILLIS;
            }
        } catch (FsException e) {
            LOG.debug("The credential is looked at again later: {}", e.getMessage());
        } finally {
            thread.schedule(this::round, pauseMillis, TimeUnit.MILLISECONDS);
        }
    }

    private void listen() {
        try {
            if (!listening && config.get(Setting.LOCAL_SOCKETS)) {
                transport.listenLocally(OwnCredential.passSocket(config.name()), this::vouch, 1);
                listening = true;
            }
        } catch (IOException e) {
            LOG.debug("Another mount gives out the passes: {}", e.getMessage());
        }
    }

    private void vouch(Call call) throws FsException {
        if (call.bytes() > MAX_REQUEST_BYTES) {
            throw FsException.of(Code.E2BIG, "A request for a pass holds at most %d bytes.", MAX_REQUEST_BYTES);
        }
        Vouch.Builder request = Vouch.newBuilder()
                .setPublicKey(call.header(Vouch.parser()).getPublicKey())
                .setUser(call.peer().self());
        if (!places.tryAcquire()) {
            throw FsException.of(Code.UNREACHABLE, "Too many of this machine's users are waiting for a pass.");
        }
        thread.execute(() -> {
            try {
                if (call.connection().isOpen()) {
                    request.setHost(Certificates.identity(
                            transport.credential().fromFile().certificate()));
                    call.reply(leader.ask(TrustRequest.newBuilder().setVouch(request)));
                } else {
                    call.reply();
                }
            } catch (FsException | RuntimeException e) {
                call.fail(e);
            } finally {
                places.release();
            }
        });
    }
}
