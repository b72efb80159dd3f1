package io.varve.client.write;

import io.varve.client.session.Answer;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import org.jspecify.annotations.Nullable;

/**
 * One grant of a file's write lease, with the file's end and the room under its quota. No other client can move the end
 * while the lease is held. The fields that change are guarded by the {@link FileWriter}'s mutex.
 */
final class WriteLease {
    static final long UNKNOWN_END = -1;

    final Author author;
    final long session;
    final ChunkStream.Key streamKey;
    final QuotaRoom room;
    final LostWrites.@Nullable Loss lossAtGrant;

    long fileEnd;
    /** This client has changed the file's replication, policy or generation since. */
    boolean outdated;

    /** A commit's reply has shown that the file now has another replication or policy. */
    private volatile boolean storedOtherwise;

    WriteLease(Author author, Answer grant, long fileEnd, LostWrites.@Nullable Loss lossAtGrant) {
        this.author = author;
        this.fileEnd = fileEnd;
        this.lossAtGrant = lossAtGrant;
        session = grant.session();
        Attributes file = grant.reply().getInodes(0);
        streamKey = new ChunkStream.Key(author.caller, file.getReplication(), file.getPolicy());
        room = new QuotaRoom(grant.reply());
    }

    /** Commits name the lease's own user and handle, so a writer that has been fenced off must not use a newer one. */
    boolean serves(Author writer, long currentSession) {
        return !outdated
                && !storedOtherwise
                && session == currentSession
                && author.caller.equals(writer.caller)
                && author.handle.getGeneration() == writer.handle.getGeneration();
    }

    /** Where a write at the offset, which may be {@link FileWriter#APPEND}, starts. */
    long startOf(long offset, int length) throws FsException {
        long start = offset == FileWriter.APPEND ? fileEnd : offset;
        if (start > Limits.FILE_BYTES - length) {
            throw FsException.of(Code.EFBIG, "A file holds at most %s.", Units.describe(Limits.FILE_BYTES));
        }
        return start;
    }

    /** For any thread. */
    void committed(Answer answer) {
        for (Attributes file : answer.reply().getInodesList()) {
            if (file.getReplication() != streamKey.replication()
                    || !file.getPolicy().equals(streamKey.policy())) {
                storedOtherwise = true;
            }
        }
    }

    void wroteUpTo(long end) {
        if (fileEnd != UNKNOWN_END) {
            fileEnd = Math.max(fileEnd, end);
        }
    }
}
