package io.varve.chunk.store;

import io.varve.chunk.disk.Disk;
import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.FileKey;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.wire.Damage;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One file that holds a copy. Its name tells its state, so that nothing need be read to list it. */
public final class StoredCopy {
    private static final Logger LOG = LoggerFactory.getLogger(StoredCopy.class);
    private static final Pattern NAME =
            Pattern.compile("(?<chunk>[0-7][0-9a-f]{15})(?:\\.(?<length>0|[1-9][0-9]{0,17}))?"
                    + "(?:\\.k(?<key>(?!0{16})[0-9a-f]{16}))?\\.(?<state>open|sealed)");

    private static final Pattern FLAG = Pattern.compile("[0-9a-f]{16}\\.(?:damaged|poisoned)");

    /** In rising order of harm. Each but the first is kept as an empty file beside the copy. */
    enum Health {
        SOUND,
        /** Until it is replaced, or passes a full check. */
        DAMAGED,
        /** A sync has failed. The page cache may hide what the disk lost, so no check can clear it. */
        POISONED
    }

    private final long chunk;
    private final Disk disk;
    private final long key;
    private volatile long sealedLength;
    private volatile Health health = Health.SOUND;
    private volatile long fileBytes;
    private volatile boolean retired;
    /** What the latest full check found, unless more has shown since. */
    private volatile @Nullable Damage knownDamage;

    /** The disk's keys must have counted the file. They forget it when it is retired. */
    StoredCopy(long chunk, Disk disk, long sealedLength, long key) {
        this.key = key;
        this.chunk = chunk;
        this.disk = disk;
        this.sealedLength = sealedLength;
    }

    /** Lists a disk's copies without opening any. Files with other names are left alone. */
    static List<StoredCopy> findAll(Disk disk) throws IOException {
        Set<String> names;
        try (Stream<Path> files = Files.list(disk.chunks())) {
            names = files.map(file -> file.getFileName().toString()).collect(Collectors.toSet());
        } catch (UncheckedIOException e) {
            throw new IOException(e.getMessage(), e);
        }
        Set<String> flags = names.stream().filter(FLAG.asMatchPredicate()).collect(Collectors.toSet());
        Set<String> unused = new HashSet<>(flags);
        List<StoredCopy> copies = new ArrayList<>();
        for (String name : names) {
            Matcher parts = NAME.matcher(name);
            if (parts.matches() && parts.group("state").equals(parts.group("length") == null ? "open" : "sealed")) {
                long length =
                        parts.group("length") == null ? ChunkFile.UNSEALED : Long.parseLong(parts.group("length"));
                long key = parts.group("key") == null ? Keys.PLAIN : HexFormat.fromHexDigitsToLong(parts.group("key"));
                disk.keys().addFile(key);
                StoredCopy copy = new StoredCopy(Long.parseLong(parts.group("chunk"), 16), disk, length, key);
                for (Health health : List.of(Health.DAMAGED, Health.POISONED)) {
                    if (flags.contains(copy.flagName(health))) {
                        copy.health = health;
                        unused.remove(copy.flagName(health));
                    }
                }
                copy.resize(sizeOrZero(copy.path()));
                copies.add(copy);
            }
        }
        // A flag left by a deleted copy would mark the next copy of that chunk as damaged.
        for (String flag : unused) {
            Files.delete(disk.chunks().resolve(flag));
        }
        return copies;
    }

    /** A file that cannot be read costs only its own copy, which is found damaged when it is opened. */
    private static long sizeOrZero(Path file) {
        try {
            return Files.size(file);
        } catch (IOException e) {
            return 0;
        }
    }

    public long chunk() {
        return chunk;
    }

    public Disk disk() {
        return disk;
    }

    /** Whether it is plain, or under an older key than the disk's new files. */
    public boolean hasOutdatedKey() {
        return key != disk.keys().current();
    }

    FileKey fileKey() {
        return disk.key(chunk, key);
    }

    public boolean isSealed() {
        return sealedLength != ChunkFile.UNSEALED;
    }

    public long sealedLength() {
        return sealedLength;
    }

    public boolean isDamaged() {
        return health != Health.SOUND;
    }

    public boolean isPoisoned() {
        return health == Health.POISONED;
    }

    public @Nullable Damage knownDamage() {
        return knownDamage;
    }

    /** Whether the damage goes beyond what the copy was known to have. */
    public boolean isNews(Damage found) {
        Damage known = knownDamage;
        return !isDamaged()
                || (known != null
                        && !Ranges.fromWire(known.getBadList()).enclosesAll(Ranges.fromWire(found.getBadList())));
    }

    void setKnownDamage(@Nullable Damage damage) {
        knownDamage = damage;
    }

    public long fileBytes() {
        return fileBytes;
    }

    public Path path() {
        return pathIfSealedAt(sealedLength);
    }

    Path pathIfSealedAt(long length) {
        String under = key == Keys.PLAIN ? "" : ".k" + Keys.spell(key);
        return disk.chunks()
                .resolve(id() + (length == ChunkFile.UNSEALED ? under + ".open" : "." + length + under + ".sealed"));
    }

    void sealedAt(long length) {
        sealedLength = length;
    }

    synchronized void resize(long bytes) {
        disk.resized(fileBytes, bytes);
        fileBytes = bytes;
    }

    /** Returns false if the copy has been replaced or dropped, so that the news is stale. */
    synchronized boolean worsen(Health found, String cause) {
        if (!retired && found.compareTo(health) > 0) {
            health = found;
            LOG.warn("{} is damaged: {}", path(), cause);
            try {
                Files.write(flag(found), new byte[0]);
                disk.syncNames();
            } catch (IOException e) {
                LOG.warn("The damage to {} will be forgotten at a restart: {}", path(), e.toString());
            }
        }
        return !retired;
    }

    synchronized void passedCheck() throws IOException {
        if (!retired && health == Health.DAMAGED) {
            Files.deleteIfExists(flag(health));
            health = Health.SOUND;
            knownDamage = null;
        }
    }

    /** Forgets a copy whose file has gone. */
    synchronized void retire() throws IOException {
        if (!retired) {
            disk.keys().removeFile(key);
        }
        retired = true;
        resize(0);
        if (isDamaged()) {
            Files.deleteIfExists(flag(Health.DAMAGED));
            Files.deleteIfExists(flag(Health.POISONED));
        }
    }

    private Path flag(Health state) {
        return disk.chunks().resolve(flagName(state));
    }

    private String flagName(Health state) {
        return id() + "." + state.name().toLowerCase(Locale.ROOT);
    }

    private String id() {
        return HexFormat.of().toHexDigits(chunk);
    }
}
