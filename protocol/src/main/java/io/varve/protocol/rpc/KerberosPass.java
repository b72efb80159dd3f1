package io.varve.protocol.rpc;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Accounts;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.KerberosInitiator;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Who a process is on a machine that has not joined. All of its transports to one cluster share the pass. */
public final class KerberosPass {
    private static final Map<Key, KerberosPass> ALL = new ConcurrentHashMap<>();
    /** As long as a client waits to connect. */
    private static final Duration PATIENCE = Duration.ofSeconds(10);

    private final Config config;
    private final Pass pass;

    private volatile KerberosInitiator.@Nullable Tickets tickets;
    private volatile String onBehalfOf = System.getenv().getOrDefault("HADOOP_PROXY_USER", "");
    private volatile @Nullable Caller user;

    private record Key(UUID cluster, Config.ClientKey client) {}

    private KerberosPass(Config config) {
        this.config = config;
        pass = new Pass(config, this::fetch);
    }

    /** A machine that has joined goes by its own credential, and by what its kernel says of its users. */
    public static boolean isNeeded(Config config) throws FsException {
        return config.usesKerberos() && Files.notExists(config.credential());
    }

    /** The user that the cluster takes this process for. Under Kerberos, the first call asks the cluster. */
    public static Caller self(Config config) throws FsException {
        return isNeeded(config) ? of(config).user() : LocalUsers.self();
    }

    /**
     * A configuration whose clients use other tickets than kinit's, or act for another user.
     *
     * @param holder tells these tickets from the process's others
     * @param onBehalfOf empty to act as the tickets' holder
     */
    public static Config with(Config config, String holder, KerberosInitiator.Tickets tickets, String onBehalfOf)
            throws FsException {
        Config named = config.with(Setting.KERBEROS_PASS, holder + "\0" + onBehalfOf);
        KerberosPass own = of(named);
        own.tickets = tickets;
        own.onBehalfOf = onBehalfOf;
        return named;
    }

    static KerberosPass of(Config config) throws FsException {
        return ALL.computeIfAbsent(
                new Key(config.get(Setting.CLUSTER_ID), config.clientKey()), key -> new KerberosPass(config));
    }

    Pass pass() {
        return pass;
    }

    private Caller user() throws FsException {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        Backoff backoff = new Backoff(Duration.ofMillis(50), Duration.ofSeconds(1));
        while (user == null) {
            try {
                pass.fresh();
            } catch (IOException e) {
                FsException failure = FsException.from(e);
                boolean passing = failure.code() == Code.UNREACHABLE || failure.code() == Code.EBUSY;
                if (!passing || System.nanoTime() - deadline > 0) {
                    throw failure;
                }
                backoff.pause();
            }
        }
        return user;
    }

    private Credential fetch() throws IOException {
        KerberosExchange.Granted granted = new KerberosExchange(
                        config, Objects.requireNonNullElse(tickets, KerberosInitiator.CACHE), onBehalfOf)
                .run();
        Caller before = user;
        if (before != null && before.getUid() != granted.user().getUid()) {
            throw FsException.of(
                    Code.EACCES, "Your ticket is now %s's, and this program began as another user.", granted.name());
        }
        TrustedAuthorities.of(config).adopt(granted.authorities());
        Accounts.learn(granted.name(), granted.user());
        user = granted.user();
        return granted.pass();
    }
}
