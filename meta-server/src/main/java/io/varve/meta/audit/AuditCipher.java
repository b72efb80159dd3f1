package io.varve.meta.audit;

import com.google.common.base.Splitter;
import com.google.common.base.Suppliers;
import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import io.varve.meta.encryption.Envelope;
import io.varve.meta.encryption.Keyring;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.Base64;
import java.util.List;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/**
 * Encrypts the audit log. The lines of one write become one line with an {@link Envelope} in Base64, so a write that a crash
 * tore costs only itself.
 */
public final class AuditCipher {
    private static final String PREFIX = "encrypted=";
    private static final int MAX_RECORD_CHARACTERS = 64 << 10;

    private final Keyring keys;
    private final LongSupplier current;
    private final Supplier<SecureRandom> secureRandom = Suppliers.memoize(SecureRandom::new);

    /** The supplier gives the id of the key for new lines. */
    public AuditCipher(Keyring keys, LongSupplier current) {
        this.keys = keys;
        this.current = current;
    }

    /** Prints every file in the folder, oldest first in each of the two logs. A missing key is reported at the end. */
    public static void print(Path folder, Keyring keys, Appendable out) throws IOException {
        AuditCipher cipher = new AuditCipher(keys, () -> Keys.PLAIN);
        FsException missingKey = null;
        for (String name : List.of(AuditLog.MAIN, AuditLog.BUSY)) {
            for (Path file : Lists.reverse(new RotatingFile(folder, name, 0).files())) {
                for (String line : linesOf(file)) {
                    try {
                        out.append(cipher.decrypt(line, file));
                    } catch (FsException e) {
                        missingKey = e;
                    }
                }
            }
        }
        if (missingKey != null) {
            throw missingKey;
        }
    }

    CharSequence encrypt(CharSequence lines) throws FsException {
        long id = current.getAsLong();
        if (id == Keys.PLAIN || lines.isEmpty()) {
            return lines;
        }
        byte[] envelope = Envelope.encrypt(
                keys.require(id, "The audit log"),
                Keys.Purpose.AUDIT,
                lines.toString().getBytes(StandardCharsets.UTF_8),
                secureRandom.get());
        // The first newline ends what a torn write has left.
        return "\n" + PREFIX + Base64.getEncoder().encodeToString(envelope) + "\n";
    }

    /** Puts all of a file under the present key. A record whose key is not here is kept as it is. */
    void reencrypt(Path file) throws IOException {
        StringBuilder stored = new StringBuilder();
        StringBuilder pending = new StringBuilder();
        for (String line : linesOf(file)) {
            String unreadable = "";
            try {
                pending.append(decrypt(line, file));
            } catch (FsException missingKey) {
                unreadable = line + "\n";
            }
            if (pending.length() >= MAX_RECORD_CHARACTERS || !unreadable.isEmpty()) {
                stored.append(encrypt(pending)).append(unreadable);
                pending.setLength(0);
            }
        }
        if (Files.exists(file)) {
            // Under one name, so that a draft which a crash has left is replaced.
            Path draft = Files.writeString(file.resolveSibling("draft"), stored.append(encrypt(pending)));
            DurableFiles.publish(draft, file);
        }
    }

    private String decrypt(String line, Path file) throws FsException {
        if (!line.startsWith(PREFIX)) {
            return line + "\n";
        }
        byte[] envelope;
        try {
            envelope = Base64.getDecoder().decode(line.substring(PREFIX.length()));
        } catch (IllegalArgumentException torn) {
            envelope = new byte[0];
        }
        long id = Envelope.keyOf(ByteString.copyFrom(envelope));
        byte[] plain = id == Keys.PLAIN ? null : Envelope.decrypt(keys.require(id, file), Keys.Purpose.AUDIT, envelope);
        return plain == null ? "op=damaged\n" : new String(plain, StandardCharsets.UTF_8);
    }

    private static List<String> linesOf(Path file) throws IOException {
        try {
            return Splitter.on('\n')
                    .omitEmptyStrings()
                    .splitToList(new String(Files.readAllBytes(file), StandardCharsets.UTF_8));
        } catch (NoSuchFileException none) {
            return List.of();
        }
    }
}
