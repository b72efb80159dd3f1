package io.varve.meta.audit;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.varve.meta.encryption.Keyring;
import io.varve.protocol.encryption.Keys;
import java.io.File;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AuditLogTest {
    private static final long KEEP_BYTES = 1 << 20;

    @TempDir
    Path folder;

    @Test
    void aBusyUserStaysWithinTheLimitAndPushesOutOnlyTheirOwnSurplus() {
        try (AuditLog log = new AuditLog(folder, KEEP_BYTES, () -> false, plain())) {
            for (int i = 0; i < 30_000; i++) {
                log.add(new AuditEntry(
                        0, "remove", 1, "peer " + i, 0, ByteString.copyFromUtf8("/f"), ByteString.EMPTY, "", null));
            }
        }

        assertThat(Arrays.stream(folder.toFile().listFiles())
                        .mapToLong(File::length)
                        .sum())
                .isBetween(KEEP_BYTES / 4, KEEP_BYTES);
        assertThat(folder.resolve("audit.log"))
                .content()
                .contains("from=\"peer 0\"")
                .endsWith(" op=busy uid=1\n");
        assertThat(folder.resolve("busy.log")).content().endsWith("from=\"peer 29999\" path=\"/f\"\n");
    }

    @Test
    void strangersCannotPushTheHistoryOut() {
        try (AuditLog log = new AuditLog(folder, KEEP_BYTES, () -> false, plain())) {
            for (int i = 0; i < 30_000; i++) {
                log.turnedAway("peer", "No.");
            }
        }

        assertThat(folder.resolve("audit.log")).content().hasLineCount(31).contains(" op=lost entries=29970\n");
    }

    @Test
    void whatFindsNoRoomIsCounted() {
        AtomicBoolean full = new AtomicBoolean(true);
        AuditLog log = new AuditLog(folder, KEEP_BYTES, full::get, plain());
        log.turnedAway("peer", "No.");
        log.close();
        assertThat(folder).isEmptyDirectory();

        full.set(false);
        log.close();

        assertThat(folder.resolve("audit.log")).content().endsWith(" op=lost entries=1\n");
    }

    private AuditCipher plain() {
        return new AuditCipher(new Keyring(folder, new UUID(1, 2)), () -> Keys.PLAIN);
    }
}
