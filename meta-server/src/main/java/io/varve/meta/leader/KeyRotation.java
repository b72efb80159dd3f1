package io.varve.meta.leader;

import com.google.common.collect.ImmutableSortedSet;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.KeyInUse;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.EncryptionKey;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.HeartbeatReply;
import io.varve.protocol.wire.Member;
import io.varve.protocol.wire.MetaServerStatus;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.stream.Stream;

/**
 * Makes encryption keys and hands them out. Every member has a key on its disk before the log names it: a new key goes to
 * all members first, a new member gets all keys first, and the two never happen at once.
 */
final class KeyRotation {
    private final LeaderContext context;
    private final Group group;
    private final HostServer hostServer;
    private final Keyring keys;
    private final Map<Long, EncryptionKey> chunkKeys = new HashMap<>();
    private boolean rotating;
    private int membersJoining;

    interface Joining {
        CompletableFuture<?> start() throws FsException;
    }

    KeyRotation(LeaderContext context, Group group, HostServer hostServer) {
        this.context = context;
        this.group = group;
        this.hostServer = hostServer;
        keys = hostServer.keys();
    }

    /** Does nothing if that key has been replaced already, so that the request may be repeated. */
    CompletableFuture<?> replace(long replaced) throws FsException {
        FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "Encryption");
        if (context.state().key().getId() != replaced) {
            return CompletableFuture.completedFuture(null);
        }
        return putInUse(keys.generate(hostServer.environment().secureRandom()));
    }

    /**
     * Puts a key in use that a chunk server has files under, if it is newer than the metadata's. That happens when a backup was
     * restored on a host that lacked the key, and the key has been put back since. Returns a sentence until it is done.
     */
    Optional<String> catchUpWith(HeartbeatReply given) {
        EncryptionKey newest = given.getChunkKeysList().stream()
                .max(Comparator.comparingInt(EncryptionKey::getNumber))
                .orElse(null);
        if (newest == null || newest.getNumber() <= context.state().key().getNumber()) {
            return Optional.empty();
        }
        String sentence = "Chunks are under a newer encryption key than the metadata, which is to follow.";
        try {
            FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "Encryption");
            putInUse(keys.require(newest.getId(), "A chunk"));
            return Optional.of(sentence);
        } catch (FsException e) {
            return Optional.of(sentence + " " + e.getMessage());
        }
    }

    private CompletableFuture<?> putInUse(EncryptionKey key) throws FsException {
        if (rotating || membersJoining > 0) {
            throw FsException.of(
                    Code.EBUSY,
                    "%s; try again in a moment.",
                    rotating ? "A new key is being handed out" : "A meta server is joining");
        }
        List<MetaServerStatus> members = group.members();
        for (MetaServerStatus member : members) {
            if (!member.getUp()) {
                throw notStored(member.getAddress(), "it is down.");
            }
        }
        List<EncryptionKey> all =
                Stream.concat(keys.all().stream(), Stream.of(key)).distinct().toList();
        CompletableFuture<Void> done = new CompletableFuture<>();
        rotating = true;
        CompletableFuture.allOf(members.stream()
                        .map(member -> send(member.getAddress(), all))
                        .toArray(CompletableFuture<?>[]::new))
                .whenCompleteAsync(
                        (stored, failure) -> {
                            if (failure != null) {
                                rotating = false;
                                done.completeExceptionally(failure);
                                return;
                            }
                            KeyInUse.Builder next =
                                    KeyInUse.newBuilder().setId(key.getId()).setNumber(key.getNumber());
                            context.log().submit(Command.newBuilder().setUseKey(next), outcome -> {
                                rotating = false;
                                done.complete(null);
                            });
                        },
                        context.locked());
        return done;
    }

    /** Gives a meta server the keys, and then lets it join. */
    CompletableFuture<?> admit(Member member, Joining joining) throws FsException {
        FeatureLevel.requireSupport(
                member.getSoftware(), context.state().level(), "Meta server " + member.getAddress());
        if (rotating) {
            throw FsException.of(Code.EAGAIN, "A new encryption key is being handed out.");
        }
        List<EncryptionKey> all = keys.all();
        CompletableFuture<?> joined = all.isEmpty()
                ? joining.start()
                : send(member.getAddress(), all)
                        .thenComposeAsync(
                                stored -> {
                                    try {
                                        return joining.start();
                                    } catch (FsException e) {
                                        throw new CompletionException(e);
                                    }
                                },
                                context.locked());
        membersJoining++;
        return joined.whenCompleteAsync((done, failure) -> membersJoining--, context.locked());
    }

    /**
     * Adds what a chunk server needs to the reply to its heartbeat. It fails if the server has files under a key that is not
     * here. Such a server is not registered, so it gets no orders.
     */
    HeartbeatReply keysFor(Heartbeat beat) throws FsException {
        long current = context.state().key().getId();
        HeartbeatReply.Builder reply = HeartbeatReply.newBuilder().setKey(current);
        for (long id : ImmutableSortedSet.<Long>naturalOrder()
                .add(current)
                .addAll(beat.getFilesByKeyMap().keySet())
                .build()) {
            if (id != Keys.PLAIN) {
                if (!chunkKeys.containsKey(id)) {
                    EncryptionKey key = requireFor(beat, id);
                    chunkKeys.put(id, Keys.derive(key, Keys.Purpose.CHUNKS));
                }
                reply.addChunkKeys(chunkKeys.get(id));
            }
        }
        return reply.build();
    }

    private EncryptionKey requireFor(Heartbeat beat, long id) throws FsException {
        try {
            return keys.require(
                    id, "The data of chunk server " + beat.getServer().getName());
        } catch (FsException e) {
            throw e.code() != Code.ENOENT
                    ? e
                    : FsException.of(
                            Code.ENOENT,
                            "%s If the key is gone for good, stop that server and move away its files chunks/*.k%s.*, of which it has %d.",
                            e.getMessage(),
                            Keys.spell(id),
                            beat.getFilesByKeyOrDefault(id, 0));
        }
    }

    private CompletableFuture<?> send(String address, List<EncryptionKey> all) {
        return hostServer.sendKeys(address, all).exceptionally(failure -> {
            throw new CompletionException(
                    notStored(address, FsException.from(failure).getMessage()));
        });
    }

    private static FsException notStored(String address, String cause) {
        return FsException.of(
                Code.EBUSY, "Every meta server must store a key before it is used, and %s cannot: %s", address, cause);
    }
}
