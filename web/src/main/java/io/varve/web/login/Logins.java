package io.varve.web.login;

import com.google.common.collect.Maps;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.web.wire.Login;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.InstantSource;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongPredicate;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** This daemon's credentials: login links that have not been opened yet, browsers' logins, and tokens. */
public final class Logins {
    public static final Duration LINK_LIFE = Duration.ofMinutes(5);
    public static final Duration BROWSER_LIFE = Duration.ofHours(12);
    public static final Duration LONGEST_TOKEN_LIFE = Duration.ofDays(365);
    /** Applies separately to links, browsers' logins and tokens. */
    static final int MAX_PER_USER = 100;

    private static final Logger LOG = LoggerFactory.getLogger(Logins.class);

    private final Path folder;
    private final boolean lasting;
    private final InstantSource clock;
    private final LongPredicate revoked;
    private final LongSupplier oldestAuthority;
    // Both maps are keyed by the hash of the secret.
    private final Map<String, Login> links = new ConcurrentHashMap<>();
    private final Map<String, Login> logins = new ConcurrentHashMap<>();

    /**
     * A login ends when its sponsor, the identity that requested it, is revoked, and when the cluster's CA is replaced.
     *
     * @param lasting whether logins survive a restart. Without TLS they must not: while the daemon is down, any local
     * user can bind its port and receive clients' tokens
     */
    public Logins(
            Path folder, boolean lasting, InstantSource clock, LongPredicate revoked, LongSupplier oldestAuthority)
            throws IOException {
        this.oldestAuthority = oldestAuthority;
        this.lasting = lasting;
        this.folder = folder;
        this.clock = clock;
        this.revoked = revoked;
        DurableFiles.createFolders(folder);
        try (DirectoryStream<Path> files = Files.newDirectoryStream(folder, "[0-9a-f]*")) {
            for (Path file : files) {
                try {
                    logins.put(file.getFileName().toString(), Login.parseFrom(Files.readAllBytes(file)));
                } catch (InvalidProtocolBufferException e) {
                    LOG.warn("The login in {} is damaged, and is ignored.", file);
                }
            }
        }
        if (!lasting) {
            forget(List.copyOf(logins.keySet()));
        }
    }

    /** Returns a secret that {@link #open} accepts once. At the limit, the user's oldest link is dropped. */
    public synchronized ByteString newLink(Caller user, long sponsor) {
        links.values().removeIf(this::hasExpired);
        surplus(links, user, true).ifPresent(links::remove);
        ByteString secret = Secrets.fresh();
        links.put(Secrets.hash(secret), login(user, sponsor, LINK_LIFE, true));
        return secret;
    }

    /** Exchanges a link's secret for a browser's login. Returns null if the link is unknown, used or expired. */
    public synchronized @Nullable ByteString open(ByteString link) throws IOException {
        Login granted = valid(links.remove(Secrets.hash(link)));
        return granted == null ? null : keep(login(granted.getUser(), granted.getSponsor(), BROWSER_LIFE, true));
    }

    public synchronized ByteString newToken(Caller user, long sponsor, Duration life) throws IOException {
        if (life.isNegative() || life.isZero() || life.compareTo(LONGEST_TOKEN_LIFE) > 0) {
            throw FsException.of(Code.EINVAL, "A token lasts from one second to %d days.", LONGEST_TOKEN_LIFE.toDays());
        }
        return keep(login(user, sponsor, life, false));
    }

    /** The login with that secret, or null if it is unknown, expired or revoked. */
    public @Nullable Login find(ByteString secret) {
        return valid(logins.get(Secrets.hash(secret)));
    }

    public synchronized void end(ByteString secret) throws IOException {
        forget(List.of(Secrets.hash(secret)));
    }

    public synchronized void endAllOf(Caller user) throws IOException {
        links.values().removeIf(link -> link.getUser().getUid() == user.getUid());
        forget(matching(login -> login.getUser().getUid() == user.getUid()));
    }

    private @Nullable Login valid(@Nullable Login login) {
        return login == null || hasExpired(login) || revoked.test(login.getSponsor()) ? null : login;
    }

    /**
     * At the limit the oldest browser login is dropped, but a new token is refused, since a program may depend on an
     * old one.
     */
    private ByteString keep(Login login) throws IOException {
        forget(matching(this::hasExpired));
        Optional<String> oldest = surplus(logins, login.getUser(), login.getBrowser());
        if (oldest.isPresent() && !login.getBrowser()) {
            throw FsException.of(
                    Code.EDQUOT,
                    "You have %d tokens, which is the limit; 'varve web logout' ends them all.",
                    MAX_PER_USER);
        }
        forget(oldest.stream().toList());
        ByteString secret = Secrets.fresh();
        if (lasting) {
            DurableFiles.replace(folder.resolve(Secrets.hash(secret)), login.toByteArray());
        }
        logins.put(Secrets.hash(secret), login);
        return secret;
    }

    private void forget(List<String> hashes) throws IOException {
        for (String hash : hashes) {
            Files.deleteIfExists(folder.resolve(hash));
            logins.remove(hash);
        }
        if (!hashes.isEmpty()) {
            DurableFiles.sync(folder);
        }
    }

    private List<String> matching(Predicate<Login> wanted) {
        return List.copyOf(Maps.filterValues(logins, wanted::test).keySet());
    }

    /** The user's oldest login of that kind if they are at the limit; otherwise empty. */
    private static Optional<String> surplus(Map<String, Login> all, Caller user, boolean browser) {
        Map<String, Login> own = Maps.filterValues(
                all, login -> login.getUser().getUid() == user.getUid() && login.getBrowser() == browser);
        return own.size() < MAX_PER_USER
                ? Optional.empty()
                : own.entrySet().stream()
                        .min(Map.Entry.comparingByValue(Comparator.comparingLong(Login::getIssuedMillis)))
                        .map(Map.Entry::getKey);
    }

    private boolean hasExpired(Login login) {
        return clock.millis() >= login.getExpiresMillis()
                || login.getAuthorityGeneration() < oldestAuthority.getAsLong();
    }

    private Login login(Caller user, long sponsor, Duration life, boolean browser) {
        return Login.newBuilder()
                .setUser(user)
                .setSponsor(sponsor)
                .setAuthorityGeneration(oldestAuthority.getAsLong())
                .setIssuedMillis(clock.millis())
                .setExpiresMillis(clock.millis() + life.toMillis())
                .setBrowser(browser)
                .build();
    }
}
