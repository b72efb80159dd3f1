package io.varve.protocol.encryption;

import com.google.protobuf.ByteString;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import javax.crypto.AEADBadTagException;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** AES-256 in Galois/counter mode. The caller sees to it that no nonce encrypts twice under one key. */
public final class AesGcm {
    public static final int KEY_BYTES = 32;
    public static final int NONCE_BYTES = 12;
    public static final int TAG_BYTES = 16;

    private static final ThreadLocal<Cipher> CIPHER = ThreadLocal.withInitial(() -> {
        try {
            return Cipher.getInstance("AES/GCM/NoPadding");
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    });

    private final SecretKeySpec key;

    public AesGcm(ByteString secret) {
        key = new SecretKeySpec(secret.toByteArray(), "AES");
    }

    /** The nonce of a message by its number, for a key that encrypts only one series of messages. */
    public static byte[] nonce(long number) {
        return ByteBuffer.allocate(NONCE_BYTES).putLong(number).array();
    }

    /** Writes as many bytes as it reads, and then the tag. */
    public void encrypt(byte[] nonce, byte[] plain, int from, int length, byte[] target, int at) {
        try {
            cipher(Cipher.ENCRYPT_MODE, nonce).doFinal(plain, from, length, target, at);
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    }

    /** The length includes the tag. Returns false, with anything in the target, if the bytes have been changed. */
    public boolean decrypt(byte[] nonce, byte[] stored, int from, int length, byte[] target, int at) {
        if (length < TAG_BYTES) {
            return false;
        }
        try {
            cipher(Cipher.DECRYPT_MODE, nonce).doFinal(stored, from, length, target, at);
            return true;
        } catch (AEADBadTagException e) {
            return false;
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    }

    private Cipher cipher(int mode, byte[] nonce) throws GeneralSecurityException {
        Cipher cipher = CIPHER.get();
        cipher.init(mode, key, new GCMParameterSpec(TAG_BYTES * Byte.SIZE, nonce));
        return cipher;
    }
}
