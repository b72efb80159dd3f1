package io.varve.meta.leader;

import com.google.protobuf.ByteString;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.KeyInUse;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.EncryptionStatus;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.MemberEncryption;
import io.varve.protocol.wire.MetaServerStatus;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Follows the servers until all that they store is under the present key, and helps the members to drop their old logs. */
final class EncryptionProgress {
    private static final Duration ROUND = Duration.ofSeconds(1);
    private static final Duration PROBLEM_SHOWN = Duration.ofSeconds(10);
    private static final int PADDING_BYTES = 512 << 10;

    private final LeaderContext context;
    private final Group group;
    private final HostServer hostServer;
    private final Map<Long, Heartbeat> chunkServers = new HashMap<>();
    private final Map<Long, Problem> problems = new TreeMap<>();
    private final Set<String> finishedMembers = new HashSet<>();
    private final Set<String> asked = new HashSet<>();
    private final Backoff paddings = new Backoff(Duration.ofSeconds(20), Duration.ofMinutes(10));
    private long followedKey = Keys.PLAIN;
    private long roundNanos;
    private long padAtNanos;

    private record Problem(String sentence, long nanos) {}

    EncryptionProgress(LeaderContext context, Group group, HostServer hostServer) {
        this.context = context;
        this.group = group;
        this.hostServer = hostServer;
    }

    void heard(Heartbeat beat) {
        problems.remove(beat.getServer().getId());
        chunkServers.put(beat.getServer().getId(), beat);
    }

    /** The status shows it until the server's next heartbeat is heard, or for a few seconds. */
    void noteProblem(Heartbeat beat, String sentence) {
        problems.put(beat.getServer().getId(), new Problem(sentence, context.now()));
    }

    /** For a new member, which may have the address of an old one. */
    void forget(String member) {
        finishedMembers.remove(member);
    }

    void tick() {
        long key = context.state().key().getId();
        if (key != followedKey) {
            followedKey = key;
            finishedMembers.clear();
            paddings.reset();
            padAtNanos = context.now();
        } else if (key == Keys.PLAIN || !context.hasPassed(ROUND, roundNanos)) {
            return;
        }
        roundNanos = context.now();
        for (MetaServerStatus member : group.members()) {
            String address = member.getAddress();
            if (member.getUp() && !finishedMembers.contains(address) && asked.add(address)) {
                hostServer
                        .probe(address)
                        .whenCompleteAsync(
                                (answer, failure) -> {
                                    asked.remove(address);
                                    if (failure == null
                                            && answer.getEncryption().getKey() == followedKey) {
                                        follow(address, answer.getEncryption().getStage());
                                    }
                                },
                                context.locked());
            }
        }
    }

    /** The servers must be in the status already. */
    void report(ClusterStatus.Builder status) {
        problems.values().removeIf(problem -> context.hasPassed(PROBLEM_SHOWN, problem.nanos()));
        problems.values().stream().map(Problem::sentence).distinct().forEach(status::addProblems);
        KeyInUse key = context.state().key();
        if (key.getId() == Keys.PLAIN) {
            return;
        }
        EncryptionStatus.Builder progress =
                EncryptionStatus.newBuilder().setKey(key.getId()).setKeyNumber(key.getNumber());
        for (MetaServerStatus member : status.getMetaServersList()) {
            if (followedKey != key.getId() || !finishedMembers.contains(member.getAddress())) {
                progress.addUnfinished("meta server " + member.getAddress());
            }
        }
        for (ChunkServerStatus server : status.getChunkServersList()) {
            Heartbeat beat = chunkServers.getOrDefault(server.getServer().getId(), Heartbeat.getDefaultInstance());
            long copies = beat.getFilesByKeyMap().values().stream()
                    .mapToLong(Long::longValue)
                    .sum();
            long left = copies - beat.getFilesByKeyOrDefault(key.getId(), 0);
            if (beat.getKey() == Keys.PLAIN && copies == 0) {
                // It has not heard of any key yet.
                copies = server.getCopies();
                left = copies;
            }
            progress.setCopies(progress.getCopies() + copies).setCopiesLeft(progress.getCopiesLeft() + left);
            // A disk that is out of service may come back with files under an older key.
            if (left > 0 || beat.getKey() != key.getId() || beat.getFailedDisksCount() > 0) {
                progress.addUnfinished(server.getServer().getName());
            }
        }
        status.setEncryption(progress);
    }

    private void follow(String member, MemberEncryption.Stage stage) {
        if (stage == MemberEncryption.Stage.DONE) {
            finishedMembers.add(member);
        } else if (stage == MemberEncryption.Stage.OLD_LOG && !hostServer.isLowOnSpace()) {
            if (context.now() - padAtNanos >= 0) {
                // The pause grows, since a member that has no room for a checkpoint would ask for ever.
                padAtNanos = context.now() + paddings.next(context.random()).toNanos();
                pad(hostServer.logFileBytes());
            } else {
                // Ratis drops its log only when something has been applied since the checkpoint.
                context.log().submit(Command.newBuilder().setPadding(ByteString.EMPTY));
            }
        }
    }

    /** In steps, so that clients' changes go in between. */
    private void pad(int bytes) {
        if (bytes <= 0) {
            context.log().submit(Command.newBuilder().setCheckpoint(Empty.getDefaultInstance()));
        } else {
            context.log()
                    .submit(
                            Command.newBuilder()
                                    .setPadding(ByteString.copyFrom(new byte[Math.min(bytes, PADDING_BYTES)])),
                            outcome -> pad(bytes - PADDING_BYTES));
        }
    }
}
