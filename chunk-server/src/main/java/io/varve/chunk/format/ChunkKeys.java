package io.varve.chunk.format;

import com.google.common.base.Suppliers;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.encryption.AesGcm;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.EncryptionKey;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;

/** The keys of one disk's files, which are held only in memory, and how many files are under each. */
public final class ChunkKeys {
    private final Supplier<RandomGenerator> secureRandom;
    private final Map<Long, EncryptionKey> known = new ConcurrentHashMap<>();
    private final Map<Long, Long> files = new TreeMap<>();
    private volatile long current = Keys.PLAIN;

    public ChunkKeys(Environment environment) {
        secureRandom = Suppliers.memoize(environment::secureRandom);
    }

    /** Takes what the leader has sent. One that has been deposed may name an older key, so the newest of all wins. */
    public synchronized void learn(long named, List<EncryptionKey> keys) {
        keys.forEach(key -> known.put(key.getId(), key));
        EncryptionKey newest = known.get(named);
        for (EncryptionKey key : known.values()) {
            if (newest == null || key.getNumber() > newest.getNumber()) {
                newest = key;
            }
        }
        current = newest == null ? Keys.PLAIN : newest.getId();
    }

    /** The key of new files. */
    public long current() {
        return current;
    }

    /** Counts a file that is about to be made, and returns its key. In one step, so that no count misses it. */
    public synchronized long addNewFile() {
        addFile(current);
        return current;
    }

    public synchronized void addFile(long key) {
        files.merge(key, 1L, Long::sum);
    }

    public synchronized void removeFile(long key) {
        files.computeIfPresent(key, (same, count) -> count == 1 ? null : count - 1);
    }

    public synchronized Map<Long, Long> filesByKey() {
        return new TreeMap<>(files);
    }

    /** Whether some file is plain or under an older key, though it should not be. */
    public synchronized boolean hasOutdatedFiles() {
        return current != Keys.PLAIN && files.keySet().stream().anyMatch(key -> key != current);
    }

    /** The key need not be known yet: a file is opened, listed and sealed without it. */
    public FileKey under(long key, FileKey plain) {
        return key == Keys.PLAIN
                ? plain
                : new FileKey(
                        plain.cluster(), plain.chunk(), plain.marker(), new BlockCipher(this, key, plain.chunk()));
    }

    /** Its failure is never CHUNK_DAMAGED or CHUNK_ABSENT, on which the leader would act. */
    EncryptionKey require(long key) throws FsException {
        EncryptionKey found = known.get(key);
        if (found == null) {
            throw FsException.of(
                    Code.EAGAIN, "The chunk server has not been given the encryption key %s yet.", Keys.spell(key));
        }
        return found;
    }

    byte[] newNonce() {
        return Keys.randomBytes(AesGcm.NONCE_BYTES, secureRandom.get());
    }
}
