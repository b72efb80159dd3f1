package io.varve.meta.leader;

import io.varve.meta.stored.Command;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Callback;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Inodes;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Frees files that have no name and that no client has open. Opens are not recorded anywhere, which keeps them free of
 * cost; instead the clients are asked about each group of orphans, a moment after it was found.
 *
 * <p>A group waits only for the sessions that there were when it was found, until each has answered or ended. A later
 * session has no lease on these orphans, so the leader sees it open one. Groups wait side by side, so clients that keep
 * dying delay each by the life of one silent session, and no more.
 */
final class Orphans {
    private static final Duration PAUSE = Duration.ofMillis(500);
    private static final int PER_GROUP = 16_384;
    private static final int MAX_WAITING = 16 * PER_GROUP;
    private static final int PER_COMMAND = 512;

    private final LeaderContext context;
    private final Clients clients;
    private final List<Inquiry> inquiries = new ArrayList<>();
    private final Map<Long, Inquiry> byCandidate = new HashMap<>();
    /** In the order in which they will be freed. */
    private final Set<Long> toFree = new LinkedHashSet<>();

    private long cursor;
    private long foundNanos;
    private boolean freeing;

    /** One group of orphans. */
    private static final class Inquiry {
        final Set<Long> candidates = new LinkedHashSet<>();
        final Set<Long> awaitedSessions = new HashSet<>();
        /** Those with a question on its way, and those that have answered. */
        final Set<Long> askedSessions = new HashSet<>();

        int unanswered;
        boolean lastQuestionsAsked;
    }

    Orphans(LeaderContext context, Clients clients) {
        this.context = context;
        this.clients = clients;
    }

    /**
     * A client that looked the name up just before the unlink may open the file after it has answered, so an open
     * keeps the orphan.
     */
    void opening(long inode) throws FsException {
        if (toFree.contains(inode)) {
            throw FsException.of(Code.ESTALE, "The file no longer exists.");
        }
        spare(inode);
    }

    void tick() {
        if (context.hasPassed(PAUSE, foundNanos)) {
            foundNanos = context.now();
            List.copyOf(inquiries).forEach(this::ask);
            findCandidates();
        }
    }

    private void findCandidates() {
        if (byCandidate.size() + toFree.size() >= MAX_WAITING) {
            return;
        }
        List<Long> found = context.state().inodes.orphansAfter(cursor, PER_GROUP);
        cursor = found.size() < PER_GROUP ? 0 : found.get(found.size() - 1);
        Inquiry inquiry = new Inquiry();
        for (long inode : found) {
            if (!toFree.contains(inode) && byCandidate.putIfAbsent(inode, inquiry) == null) {
                inquiry.candidates.add(inode);
            }
        }
        if (!inquiry.candidates.isEmpty()) {
            context.state().sessions.all().forEach(session -> inquiry.awaitedSessions.add(session.getId()));
            inquiries.add(inquiry);
        }
    }

    /** Later sessions are asked too, if they are there: one may have taken over the open files of one that expired. */
    private void ask(Inquiry inquiry) {
        inquiry.awaitedSessions.removeIf(session -> context.state().sessions.find(session) == null);
        if (inquiry.lastQuestionsAsked) {
            return;
        }
        inquiry.lastQuestionsAsked = inquiry.awaitedSessions.isEmpty();
        List<ClientLink> unasked = clients.connected().stream()
                .filter(link -> inquiry.askedSessions.add(link.session))
                .toList();
        inquiry.unanswered += unasked.size();
        if (!unasked.isEmpty()) {
            Callback.Builder question =
                    Callback.newBuilder().setWhichOpen(Inodes.newBuilder().addAllInodes(inquiry.candidates));
            unasked.forEach(link -> link.callBack(question)
                    .whenCompleteAsync((open, failure) -> answered(inquiry, link.session, open), context.locked()));
        }
        concludeIfAnswered(inquiry);
    }

    private void answered(Inquiry inquiry, long session, @Nullable Inodes open) {
        inquiry.unanswered--;
        if (open == null) {
            inquiry.askedSessions.remove(session);
        } else {
            inquiry.awaitedSessions.remove(session);
            open.getInodesList().forEach(this::spare);
        }
        concludeIfAnswered(inquiry);
    }

    private void concludeIfAnswered(Inquiry inquiry) {
        if (inquiry.unanswered == 0 && inquiry.awaitedSessions.isEmpty() && inquiries.remove(inquiry)) {
            inquiry.candidates.forEach(byCandidate::remove);
            toFree.addAll(inquiry.candidates);
            freeNext();
        }
    }

    private void spare(long inode) {
        Inquiry inquiry = byCandidate.remove(inode);
        if (inquiry != null) {
            inquiry.candidates.remove(inode);
        }
    }

    /** One command at a time, so that clients' changes get their turn in between. */
    private void freeNext() {
        if (freeing || toFree.isEmpty()) {
            return;
        }
        freeing = true;
        List<Long> next = toFree.stream().limit(PER_COMMAND).toList();
        context.log()
                .submit(Command.newBuilder().setFreeOrphans(Inodes.newBuilder().addAllInodes(next)), outcome -> {
                    next.forEach(toFree::remove);
                    freeing = false;
                    freeNext();
                });
    }
}
