package io.varve.meta.encryption;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.varve.meta.audit.AuditCipher;
import io.varve.meta.audit.AuditLog;
import io.varve.meta.state.CheckpointFile;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.MetaState;
import io.varve.meta.store.Shard;
import io.varve.meta.stored.KeyInUse;
import io.varve.protocol.encryption.AesGcm;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.EncryptionKey;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EncryptedMetadataTest {
    private static final UUID CLUSTER = new UUID(1, 2);
    private static final EncryptionKey KEY = Keys.generate(CLUSTER, 1, new Random(1));

    @TempDir
    Path folder;

    @Test
    void aStreamOfAnyLengthComesBackAndCannotBeCutAtASegmentsEnd() throws IOException {
        for (int size : new int[] {0, 1, 65_535, 65_536, 65_537, 131_072}) {
            byte[] content = Keys.randomBytes(size, new Random(size));
            ByteArrayOutputStream stored = new ByteArrayOutputStream();
            try (OutputStream out = EncryptedCheckpoint.encrypting(stored, KEY, new SecureRandom())) {
                out.write(content);
            }

            assertThat(decrypt(stored.toByteArray())).isEqualTo(content);
            byte[] cut = Arrays.copyOf(stored.toByteArray(), stored.size() - size % 65_536 - AesGcm.TAG_BYTES);
            assertThatThrownBy(() -> decrypt(cut)).hasMessage("Damaged.");
        }
    }

    @Test
    void damageToACheckpointIsNeverTakenForAMissingKeyNorTheReverse() throws IOException {
        Keyring keys = keyring();
        Path file = folder.resolve("checkpoint");
        try (MetaState state = MetaState.empty(ByteString.copyFromUtf8("the secret"), Caller.getDefaultInstance(), 0)) {
            state.useKey(KeyInUse.newBuilder().setId(KEY.getId()).setNumber(1).build());
            try (FrozenState frozen = state.freeze(new Object())) {
                CheckpointFile.write(frozen, keys, new Random(3), file);
            }
        }
        byte[] whole = Files.readAllBytes(file);

        assertThat(new String(whole, StandardCharsets.ISO_8859_1)).doesNotContain("the secret");
        try (MetaState state = CheckpointFile.read(file, keys, Shard.OFF_HEAP)) {
            assertThat(state.secret.toStringUtf8()).isEqualTo("the secret");
        }
        assertThatThrownBy(
                        () -> CheckpointFile.read(file, new Keyring(folder.resolve("none"), CLUSTER), Shard.OFF_HEAP))
                .hasMessageContaining("is encrypted with the key " + Keys.spell(KEY.getId()))
                .hasMessageNotContaining("damaged");
        for (int at = 0; at < whole.length; at++) {
            byte[] flipped = whole.clone();
            flipped[at] ^= 0x10;
            for (byte[] damaged : List.of(flipped, Arrays.copyOf(whole, at))) {
                Files.write(file, damaged);
                assertThatThrownBy(() -> CheckpointFile.read(file, keys, Shard.OFF_HEAP))
                        .hasMessageContaining(file + " is damaged");
            }
        }
    }

    @Test
    void aKeyFileMayHaveBeenThroughAnEditorButNotChanged() throws IOException {
        keyring();
        Path file = folder.resolve("keys/1-" + Keys.spell(KEY.getId()) + ".key");
        String text = Files.readString(file).strip();
        assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
                .isEqualTo("rw-------");

        Files.writeString(file, "\uFEFF" + text.toUpperCase(Locale.ROOT) + "\r\n\r\n");
        assertThat(new Keyring(folder.resolve("keys"), CLUSTER).require(KEY.getId(), "It"))
                .isEqualTo(KEY);
        assertThatThrownBy(new Keyring(folder.resolve("keys"), new UUID(3, 4))::reload)
                .hasMessageContaining("another cluster's key");
        for (String wrong :
                List.of("", text.substring(0, text.length() - 8) + "00000000", text.replace(" 1 ", " 2 "))) {
            Files.writeString(file, wrong);
            assertThatThrownBy(new Keyring(folder.resolve("keys"), CLUSTER)::reload)
                    .hasMessageStartingWith(file + " is damaged");
        }
    }

    @Test
    void theAuditLogKeepsEveryLineThroughEncryptionATornWriteAndRotation() throws IOException {
        Keyring keys = keyring();
        EncryptionKey next = keys.generate(new Random(4));
        keys.store(List.of(next));
        Path audit = folder.resolve("audit");
        for (long key : List.of(Keys.PLAIN, KEY.getId(), next.getId())) {
            try (AuditLog log = new AuditLog(audit, 1 << 20, () -> false, new AuditCipher(keys, () -> key))) {
                if (key != Keys.PLAIN) {
                    log.reencrypt(key);
                }
                log.turnedAway("peer-" + key, "No.");
            }
            if (key == KEY.getId()) {
                Files.writeString(audit.resolve("audit.log"), "encrypted=AAA", StandardOpenOption.APPEND);
            }
        }
        Keyring onlyNext = new Keyring(folder.resolve("next"), CLUSTER);
        onlyNext.store(List.of(next));
        StringBuilder text = new StringBuilder();

        AuditCipher.print(audit, onlyNext, text);

        assertThat(text).containsSubsequence("peer-0", "peer-" + KEY.getId(), "op=damaged", "peer-" + next.getId());
        assertThat(audit.resolve("audit.log")).content().doesNotContain("peer-");
    }

    private Keyring keyring() throws IOException {
        Keyring keys = new Keyring(folder.resolve("keys"), CLUSTER);
        keys.store(List.of(KEY));
        return keys;
    }

    private static byte[] decrypt(byte[] stored) throws IOException {
        return EncryptedCheckpoint.decrypting(
                        new ByteArrayInputStream(stored), KEY, () -> FsException.of(Code.EIO, "Damaged."))
                .readAllBytes();
    }
}
