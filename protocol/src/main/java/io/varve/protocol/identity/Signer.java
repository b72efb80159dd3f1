package io.varve.protocol.identity;

import com.google.common.hash.HashFunction;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.ChunkTokenOrBuilder;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.Stripe;
import io.varve.protocol.wire.StripeOrBuilder;
import io.varve.protocol.wire.StripePart;
import java.security.MessageDigest;
import java.util.List;
import java.util.OptionalLong;

/** Signs and checks chunk tokens, inode handles and manifests with one secret. */
public final class Signer {
    private static final int SIGNATURE_BYTES = 16;
    private static final long TOKEN = 1;
    private static final long HANDLE = 2;
    private static final long PACKED_TOKEN = 3;
    private static final long STRIPE = 4;
    private static final long MANIFEST = 5;
    private static final long EXPIRING_HANDLE = 6;
    private static final long EXPORT_KEY = 7;

    private final HashFunction mac;

    public Signer(ByteString secret) {
        mac = Hashing.hmacSha256(secret.toByteArray());
    }

    /** A token that permits reading the bytes [start, end). */
    public ChunkToken token(long chunk, long start, long end, long expiresMillis) {
        return signed(ChunkToken.newBuilder()
                .setChunk(chunk)
                .setStart(start)
                .setEnd(end)
                .setExpiresMillis(expiresMillis));
    }

    /** A token that permits reading the bytes [start, end) of a converted chunk from this packed part of it. */
    public ChunkToken packedToken(long part, long start, long end, long expiresMillis) {
        return signed(ChunkToken.newBuilder()
                .setChunk(part)
                .setPacked(true)
                .setStart(start)
                .setEnd(end)
                .setExpiresMillis(expiresMillis));
    }

    /** A stripe grants nothing. It is signed so that a client cannot choose what a server reads, or from where. */
    public Stripe signed(Stripe.Builder stripe) {
        return stripe.setSignature(sign(stripe)).build();
    }

    /**
     * A token that permits appending. The pipeline is signed too, so a client cannot make a chunk server connect to an
     * address of its choice.
     */
    public ChunkToken writeToken(long chunk, long capacity, List<Server> pipeline, long expiresMillis) {
        return signed(ChunkToken.newBuilder()
                .setChunk(chunk)
                .setEnd(capacity)
                .setWrite(true)
                .addAllPipeline(pipeline)
                .setExpiresMillis(expiresMillis));
    }

    /** Requires that the token grants this access to the bytes from {@code offset}, {@code length} of them. */
    public void check(ChunkToken token, boolean write, long offset, long length, long nowMillis) throws FsException {
        checkSignature(token);
        checkGrant(token, write, offset, length, nowMillis);
    }

    public void checkSignature(ChunkToken token) throws FsException {
        if (!hasSigned(token)) {
            throw notGranted(token);
        }
    }

    public boolean hasSigned(ChunkToken token) {
        return same(sign(token), token.getSignature())
                && (!token.hasStripe()
                        || same(sign(token.getStripe()), token.getStripe().getSignature()));
    }

    /** The rest of {@link #check}, for a token whose signature is known to be right. */
    public static void checkGrant(ChunkToken token, boolean write, long offset, long length, long nowMillis)
            throws FsException {
        if (token.getWrite() != write || length < 0 || offset < token.getStart() || length > token.getEnd() - offset) {
            throw notGranted(token);
        }
        if (nowMillis > token.getExpiresMillis()) {
            throw FsException.of(Code.TOKEN_EXPIRED, "The token for chunk %016x has expired.", token.getChunk());
        }
    }

    public ByteString signManifest(ByteString manifest) {
        return finish(start(MANIFEST).putBytes(manifest.asReadOnlyByteBuffer()));
    }

    /** Below feature level 2, a handle never expires. */
    public Handle signed(Handle handle, int uid) {
        return handle.toBuilder().setSignature(sign(handle, uid)).build();
    }

    public boolean hasSigned(Handle handle, int uid) {
        return same(sign(handle, uid), handle.getSignature());
    }

    /** The expiry is carried in the signature's first bytes, where every client passes it on. */
    public Handle signed(Handle handle, Peer holder, long expiresMillis) {
        ByteString signature = finish(start(
                EXPIRING_HANDLE,
                handle.getInode(),
                holder.self().getUid(),
                holder.confinement() == null ? 0 : holder.identity(),
                handle.getReadable() ? 1 : 0,
                handle.getWritable() ? 1 : 0,
                expiresMillis));
        return handle.toBuilder()
                .setSignature(
                        ByteString.copyFrom(Longs.toByteArray(expiresMillis)).concat(signature))
                .build();
    }

    /** Nodes share one key, so that any of them can take over an export. Nobody else can make their file handles. */
    public ByteString exportKey(Peer holder) {
        return finish(
                holder.node()
                        ? start(EXPORT_KEY)
                        : start(EXPORT_KEY, holder.identity(), holder.self().getUid()));
    }

    /** Zero if the signature has none. */
    private static long claimedExpiry(Handle handle) {
        ByteString signature = handle.getSignature();
        return signature.size() == Long.BYTES + SIGNATURE_BYTES ? Longs.fromByteArray(signature.toByteArray()) : 0;
    }

    /** Empty unless this secret has signed the handle for that holder. */
    public OptionalLong expiryOf(Handle handle, Peer holder) {
        long expiresMillis = claimedExpiry(handle);
        return same(signed(handle, holder, expiresMillis).getSignature(), handle.getSignature())
                ? OptionalLong.of(expiresMillis)
                : OptionalLong.empty();
    }

    private static FsException notGranted(ChunkToken token) {
        return FsException.of(Code.EACCES, "No valid token grants that range of chunk %016x.", token.getChunk());
    }

    private ChunkToken signed(ChunkToken.Builder token) {
        return token.setSignature(sign(token)).build();
    }

    private ByteString sign(ChunkTokenOrBuilder token) {
        Hasher hasher = start(
                token.getPacked() ? PACKED_TOKEN : TOKEN,
                token.getChunk(),
                token.getStart(),
                token.getEnd(),
                token.getWrite() ? 1 : 0,
                token.getExpiresMillis());
        token.getPipelineList().forEach(server -> add(hasher, server));
        return finish(hasher);
    }

    private ByteString sign(StripeOrBuilder stripe) {
        Hasher hasher = start(STRIPE, stripe.getDataParts());
        for (StripePart part : stripe.getPartsList()) {
            hasher.putLong(part.getChunk()).putLong(part.getLength()).putInt(part.getHoldersCount());
            part.getHoldersList().forEach(holder -> add(hasher, holder.getServer()));
        }
        return finish(hasher);
    }

    private static void add(Hasher hasher, Server server) {
        byte[] address = server.getAddressBytes().toByteArray();
        hasher.putLong(server.getId()).putInt(address.length).putBytes(address);
    }

    private ByteString sign(Handle handle, int uid) {
        return finish(
                start(HANDLE, handle.getInode(), uid, handle.getReadable() ? 1 : 0, handle.getWritable() ? 1 : 0));
    }

    private Hasher start(long... fields) {
        Hasher hasher = mac.newHasher();
        for (long field : fields) {
            hasher.putLong(field);
        }
        return hasher;
    }

    private static ByteString finish(Hasher hasher) {
        return ByteString.copyFrom(hasher.hash().asBytes(), 0, SIGNATURE_BYTES);
    }

    private static boolean same(ByteString expected, ByteString given) {
        return MessageDigest.isEqual(expected.toByteArray(), given.toByteArray());
    }
}
