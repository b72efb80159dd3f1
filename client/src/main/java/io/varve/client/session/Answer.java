package io.varve.client.session;

import io.varve.client.model.Stat;
import io.varve.protocol.wire.MetaReply;
import java.util.List;

/**
 * The leader's reply, with a {@link Stat} for each of its inodes.
 *
 * @param session the one in which the request was made
 */
public record Answer(MetaReply reply, List<Stat> stats, long session) {
    /** The inode that was asked about. */
    public Stat subject() {
        return stats.get(0);
    }

    /** For the answer to a commit, whose one stat was made while the committed writes still counted as unsaved. */
    public Answer withoutUnsavedWrites() {
        Stat stat = subject();
        return new Answer(
                reply,
                List.of(new Stat(reply.getInodes(0), stat.attributesUntilNanos(), stat.nameUntilNanos(), stat.lease())),
                session);
    }
}
