package io.varve.client.write;

import io.varve.client.session.MetaSession;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Seek;

/** A file's write lease, and what was so of the file when it was granted. No other client changes that meanwhile. */
final class WriteLease {
    final FileWriter.Author author;
    final long session;
    final ChunkStream.Key streamKey;
    final QuotaRoom room;
    /** Negative where it is not known, as when the lease came with the file's creation and may have been given up unseen. */
    long fileEnd;
    /** This client has changed the file's replication or generation since. */
    boolean outdated;

    WriteLease(FileWriter.Author author, long session, long fileEnd, MetaReply grant) {
        this.author = author;
        this.session = session;
        this.fileEnd = fileEnd;
        streamKey = new ChunkStream.Key(author.caller(), grant.getInodes(0).getReplication());
        room = new QuotaRoom(grant);
    }

    /** Commits go out under the lease's own handle, which a writer who has been fenced off must not borrow. */
    boolean serves(FileWriter.Author writer, long currentSession) {
        return !outdated
                && session == currentSession
                && author.caller().equals(writer.caller())
                && author.handle().getGeneration() == writer.handle().getGeneration();
    }

    /** Asks the leader which parts of [start, end) are no holes. */
    void learnFilled(MetaSession meta, long start, long end) throws FsException {
        for (long at = start; at < Math.min(end, fileEnd); ) {
            long data = seek(meta, at, false);
            at = data < end ? seek(meta, data, true) : data;
            room.noteFilled(data, at);
        }
    }

    private long seek(MetaSession meta, long offset, boolean hole) throws FsException {
        try {
            return meta.ask(MetaRequest.newBuilder()
                            .setCaller(author.caller())
                            .setSeek(Seek.newBuilder()
                                    .setFile(author.handle())
                                    .setOffset(offset)
                                    .setHole(hole)))
                    .reply()
                    .getNumber();
        } catch (FsException e) {
            if (e.code() != Code.ENXIO) {
                throw e;
            }
            return Math.max(offset, fileEnd);
        }
    }
}
