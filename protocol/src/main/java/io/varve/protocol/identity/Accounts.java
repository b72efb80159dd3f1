package io.varve.protocol.identity;

import com.google.common.base.Splitter;
import io.varve.protocol.wire.Caller;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/**
 * This machine's databases of users and groups.
 *
 * <p>It asks {@code getent}, which sees LDAP and the like as the C library does, and starts far sooner than a binding.
 */
public final class Accounts {
    private static final Duration KEPT = Duration.ofMinutes(5);
    private static final Duration LOOKUP_LIMIT = Duration.ofSeconds(30);
    private static final int MAX_KEPT = 100_000;
    private static final Map<String, Entry> CACHE = new ConcurrentHashMap<>();
    private static final Map<String, String[]> LEARNED = new ConcurrentHashMap<>();

    /** The fields are NAME, PASSWORD, NUMBER and so on; there are none if the key is unknown. */
    private static final class Entry {
        final String[] fields;
        final long fetchedNanos = System.nanoTime();

        Entry(String[] fields) {
            this.fields = fields;
        }
    }

    private Accounts() {}

    /** A machine that has not joined may lack the user of a Kerberos pass, or give them another number. */
    public static void learn(String name, Caller user) {
        String uid = Integer.toUnsignedString(user.getUid());
        String[] fields = {name, "x", uid, Integer.toUnsignedString(user.getGid())};
        LEARNED.put("passwd:" + name, fields);
        LEARNED.put("passwd:" + uid, fields);
    }

    /** The user's own group and then the others; empty for a user who has no name. */
    public static List<Integer> groupsOf(int uid) {
        String[] account = lookUp("passwd", Integer.toUnsignedString(uid));
        return account.length < 4 ? List.of() : groupsOf(account);
    }

    static List<Integer> groupsOf(String[] account) {
        List<Integer> groups = new ArrayList<>(List.of(Integer.parseUnsignedInt(account[3])));
        // The answer is the name and the numbers, with spaces between them.
        String others = lookUp("initgroups", account[0])[0];
        Splitter.on(' ')
                .trimResults()
                .omitEmptyStrings()
                .split(others.startsWith(account[0]) ? others.substring(account[0].length()) : "")
                .forEach(group -> groups.add(Integer.parseUnsignedInt(group)));
        return groups;
    }

    /** The fields of a line of "passwd" or "group". They must not be changed. */
    public static String[] lookUp(String database, String key) {
        if (key.isEmpty() || key.indexOf('\0') >= 0) {
            return new String[0];
        }
        String cacheKey = database + ":" + key;
        String[] learned = LEARNED.get(cacheKey);
        if (learned != null) {
            return learned;
        }
        Entry entry = CACHE.get(cacheKey);
        if (entry == null || System.nanoTime() - entry.fetchedNanos > KEPT.toNanos()) {
            entry = new Entry(ask(database, key));
            if (CACHE.size() >= MAX_KEPT) {
                CACHE.clear();
            }
            CACHE.put(cacheKey, entry);
        }
        return entry.fields;
    }

    private static String[] ask(String database, String key) {
        try {
            Process getent = new ProcessBuilder("getent", "--", database, key)
                    .redirectError(ProcessBuilder.Redirect.DISCARD)
                    .start();
            try (InputStream output = getent.getInputStream()) {
                // A large group fills the pipe, so any output counts as the answer.
                long deadline = System.nanoTime() + LOOKUP_LIMIT.toNanos();
                while (!getent.waitFor(20, TimeUnit.MILLISECONDS) && output.available() == 0) {
                    if (System.nanoTime() - deadline > 0) {
                        throw new IOException("This machine's " + database + " database does not answer.");
                    }
                }
                return new String(output.readNBytes(output.available()), StandardCharsets.UTF_8).split(":", 5);
            } finally {
                getent.destroy();
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e.getMessage(), e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new UncheckedIOException(new InterruptedIOException("The wait was interrupted."));
        }
    }
}
