package io.varve.meta.encryption;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.EncryptionKey;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.random.RandomGenerator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The cluster's keys on a meta server's host: a folder beside the host's credential, with a file for each. A file is
 * never changed, so servers that share the folder need no lock.
 */
public final class Keyring {
    private static final Pattern TEXT = Pattern.compile(
            "\\uFEFF?\\s*varve-key\\s+([0-9]{1,9})\\s+(\\p{XDigit}{16})\\s+(\\p{XDigit}{64})\\s*",
            Pattern.CASE_INSENSITIVE);
    private static final int MAX_FILE_BYTES = 4096;

    private final Path folder;
    private final UUID cluster;
    private final Map<Long, EncryptionKey> keys = new ConcurrentHashMap<>();

    /** It reads the folder when it is first asked for a key. */
    public Keyring(Path folder, UUID cluster) {
        this.folder = folder;
        this.cluster = cluster;
    }

    public static Keyring load(Config config) throws FsException {
        Keyring keyring = new Keyring(folderOf(config), config.get(Setting.CLUSTER_ID));
        keyring.reload();
        return keyring;
    }

    public static Path folderOf(Config config) throws FsException {
        return config.credential().resolveSibling("encryption");
    }

    public UUID cluster() {
        return cluster;
    }

    /** Oldest first. */
    public List<EncryptionKey> all() {
        return keys.values().stream()
                .sorted(Comparator.comparingInt(EncryptionKey::getNumber).thenComparingLong(EncryptionKey::getId))
                .toList();
    }

    public @Nullable EncryptionKey newest() {
        return Iterables.getLast(all(), null);
    }

    /** Makes the key that follows the newest, without storing it. */
    public EncryptionKey generate(RandomGenerator secureRandom) {
        EncryptionKey last = newest();
        return Keys.generate(cluster, last == null ? 1 : last.getNumber() + 1, secureRandom);
    }

    /** The second argument names what is encrypted with it, for the message. */
    public EncryptionKey require(long id, Object encrypted) throws FsException {
        if (!keys.containsKey(id)) {
            reload();
        }
        EncryptionKey key = keys.get(id);
        if (key == null) {
            throw FsException.of(
                    Code.ENOENT,
                    "%s is encrypted with the key %s, which is not in %s; nothing is lost if you copy that key there from"
                            + " another meta server or from your own copy.",
                    encrypted,
                    Keys.spell(id),
                    folder);
        }
        return key;
    }

    /** Returns when all are durable, even those that a process which was killed has written before. */
    public synchronized void store(List<EncryptionKey> added) throws IOException {
        if (!added.stream().allMatch(key -> Keys.isGenuine(key, cluster))) {
            throw FsException.of(Code.EINVAL, "That encryption key is damaged, or is another cluster's.");
        }
        DurableFiles.createFolders(folder);
        DurableFiles.sync(Objects.requireNonNull(folder.getParent()));
        for (EncryptionKey key : added) {
            String id = Keys.spell(key.getId());
            String text = "varve-key %d %s %s\n"
                    .formatted(
                            key.getNumber(),
                            id,
                            HexFormat.of().formatHex(key.getSecret().toByteArray()));
            Path file = folder.resolve(key.getNumber() + "-" + id + ".key");
            if (!Files.exists(file)) {
                DurableFiles.replace(file, text.getBytes(StandardCharsets.UTF_8));
            }
        }
        DurableFiles.sync(folder);
        added.forEach(key -> keys.put(key.getId(), key));
    }

    /** Takes up the keys that have been put in the folder. */
    public void reload() throws FsException {
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file : files.sorted().toList()) {
                String name = file.getFileName().toString();
                if (name.endsWith(".key") && !name.startsWith(".")) {
                    EncryptionKey key = read(file);
                    keys.put(key.getId(), key);
                }
            }
        } catch (NoSuchFileException none) {
            // Whoever needs a key says which is missing.
        } catch (AccessDeniedException e) {
            throw FsException.of(Code.EACCES, "This user may not read the encryption keys at %s.", e.getFile());
        } catch (IOException | UncheckedIOException e) {
            throw FsException.from(e);
        }
    }

    private EncryptionKey read(Path file) throws IOException {
        Matcher parts;
        try (InputStream in = Files.newInputStream(file)) {
            parts = TEXT.matcher(new String(in.readNBytes(MAX_FILE_BYTES), StandardCharsets.UTF_8));
        }
        if (parts.matches()) {
            EncryptionKey key = EncryptionKey.newBuilder()
                    .setNumber(Integer.parseInt(parts.group(1)))
                    .setId(HexFormat.fromHexDigitsToLong(parts.group(2)))
                    .setSecret(ByteString.fromHex(parts.group(3)))
                    .build();
            if (Keys.isGenuine(key, cluster)) {
                return key;
            }
        }
        throw FsException.of(
                Code.EINVAL,
                "%s is damaged or is another cluster's key; nothing is lost if you replace it with the right one from another"
                        + " meta server or from your own copy.",
                file);
    }
}
