package io.varve.meta.upkeep;

import com.google.common.collect.RangeSet;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.CopyChange;
import io.varve.meta.upkeep.KnownDamage.Finding;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.DropCopy;
import io.varve.protocol.wire.FetchCopy;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.VerifyCopy;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Examines, makes and drops copies, one action on a chunk at a time and a few on a server. */
final class CopyMoves {
    private static final Logger LOG = LoggerFactory.getLogger(CopyMoves.class);
    private static final int MAX_PER_SERVER = 3;

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final BiConsumer<Long, Boolean> onFinished;
    private final Set<Long> busy = new HashSet<>();
    private long copiesMade;

    /** The listener hears of each chunk whose action has ended, and whether it worked. */
    CopyMoves(LeaderContext context, ServerRegistry registry, BiConsumer<Long, Boolean> onFinished) {
        this.context = context;
        this.registry = registry;
        this.onFinished = onFinished;
    }

    boolean isBusy(long chunk) {
        return busy.contains(chunk);
    }

    /** The parts of a chunk are taken one at a time, since each is placed by where the others are. */
    boolean isBusy(long chunk, Copies copies) {
        Parts parts = copies.parts();
        return parts == null ? isBusy(chunk) : parts.members().stream().anyMatch(member -> isBusy(member.id()));
    }

    /** The servers that a new copy would be read from, if all went well. */
    List<ServerDescriptor> senders(long id, Copies copies) {
        Parts stripe = copies.stripe();
        if (stripe == null || !copies.complete().isEmpty()) {
            return copies.sources().stream().limit(1).toList();
        }
        return stripe.others(id).stream()
                .flatMap(other -> registry.holders(other.stored()).stream()
                        .filter(ServerDescriptor::isUp)
                        .limit(1))
                .limit(stripe.data())
                .toList();
    }

    int running() {
        return busy.size();
    }

    long copiesMade() {
        return copiesMade;
    }

    static boolean canReceive(ServerDescriptor server) {
        return server.incomingCopies < MAX_PER_SERVER;
    }

    static boolean canSend(ServerDescriptor server) {
        return server.outgoingCopies < MAX_PER_SERVER;
    }

    /** Finds out which bytes these damaged copies lack. */
    void examine(long id, Chunk chunk, List<ServerDescriptor> holders) {
        busy.add(id);
        verifyAll(id, chunk, holders).thenAccept(findings -> finish(id, true));
    }

    /** The result says whether it worked. */
    CompletableFuture<Boolean> copy(long id, Chunk chunk, Copies copies, ServerDescriptor target) {
        List<ServerDescriptor> senders = senders(id, copies);
        busy.add(id);
        senders.forEach(sender -> sender.outgoingCopies++);
        target.incomingCopies++;
        target.account(chunk.getLength());
        FetchCopy.Builder fetch = FetchCopy.newBuilder()
                .setSource(copies.asSource(context.readToken(id, 0, chunk.getLength())))
                .setTier(chunk.getTier())
                .addAllLost(Ranges.toWire(copies.spared()));
        Parts parts = copies.parts();
        if (parts != null) {
            fetch.setChecksum(parts.member(id).part().getChecksum());
            if (parts.parity() > 0) {
                fetch.getSourceBuilder().getTokenBuilder().setStripe(parts.toWire(context, registry));
            }
        }
        registry.damage.expect(id, target);
        CompletableFuture<Boolean> result = new CompletableFuture<>();
        target.order(Order.newBuilder().setFetch(fetch)).whenComplete((done, failure) -> {
            senders.forEach(sender -> sender.outgoingCopies--);
            target.incomingCopies--;
            if (failure == null) {
                copiesMade++;
                target.tiers.forget(id);
                record(id, target, Finding.of(done.getDamage()), () -> result.complete(true));
            } else {
                LOG.warn(
                        "Could not copy chunk {} to {}: {}",
                        Long.toHexString(id),
                        target.info.getName(),
                        FsException.from(failure).getMessage());
                registry.damage.answered(id, target, null);
                result.complete(false);
            }
        });
        return result.thenApply(worked -> {
            finish(id, worked);
            return worked;
        });
    }

    /**
     * The record is only a belief, so every copy that stays is read through before one is dropped. If those lack bytes, the
     * victim is read too, and goes only if it lacks the same. One that cannot be read only leaves the record.
     */
    void drop(long id, Chunk chunk, Copies copies, List<ServerDescriptor> keepers, ServerDescriptor victim) {
        busy.add(id);
        RangeSet<Long> spared = copies.spared();
        boolean compare = !spared.isEmpty() && victim.isUp();
        List<ServerDescriptor> read =
                compare ? Stream.concat(keepers.stream(), Stream.of(victim)).toList() : keepers;
        verifyAll(id, chunk, read).thenAccept(findings -> {
            boolean safe = findings.size() == read.size()
                    && keepers.stream().map(findings::get).allMatch(finding -> finding.lacksAtMost(spared))
                    && (!compare
                            || findings.getOrDefault(victim, Finding.SOUND)
                                    .bad()
                                    .enclosesAll(spared));
            if (!safe || registry.isHeld()) {
                finish(id, false);
                return;
            }
            context.changeCopies(victim.id, CopyChange.Kind.REMOVED, List.of(id), () -> {
                if (!spared.isEmpty() && !compare) {
                    finish(id, true);
                    return;
                }
                victim.account(-chunk.getLength());
                victim.order(Order.newBuilder().setDrop(DropCopy.newBuilder().setChunk(id)))
                        .whenComplete((dropped, ignored) -> finish(id, true));
            });
        });
    }

    /** Ends when all that was found is in the record. Servers that could not say what they have are left out. */
    private CompletableFuture<Map<ServerDescriptor, Finding>> verifyAll(
            long id, Chunk chunk, List<ServerDescriptor> holders) {
        Map<ServerDescriptor, Finding> findings = new HashMap<>();
        return CompletableFuture.allOf(holders.stream()
                        .map(holder -> verify(id, chunk, holder, findings))
                        .toArray(CompletableFuture<?>[]::new))
                .thenApply(all -> findings);
    }

    private CompletableFuture<Void> verify(
            long id, Chunk chunk, ServerDescriptor holder, Map<ServerDescriptor, Finding> findings) {
        holder.outgoingCopies++;
        registry.damage.expect(id, holder);
        VerifyCopy.Builder verify = VerifyCopy.newBuilder()
                .setChunk(id)
                .setLength(chunk.getLength())
                .setListDamage(true);
        CompletableFuture<Void> recorded = new CompletableFuture<>();
        holder.order(Order.newBuilder().setVerify(verify)).whenComplete((done, failure) -> {
            holder.outgoingCopies--;
            Code code = failure == null ? Code.OK : FsException.from(failure).code();
            Finding finding = failure == null ? Finding.of(done.getDamage()) : Finding.UNUSABLE;
            if (code == Code.OK || code == Code.CHUNK_ABSENT) {
                findings.put(holder, finding);
            }
            if (findings.containsKey(holder)
                    || code == Code.CHUNK_DAMAGED
                    || chunk.getDamagedList().contains(holder.id)) {
                record(id, holder, finding, () -> recorded.complete(null));
            } else {
                registry.damage.answered(id, holder, null);
                recorded.complete(null);
            }
        });
        return recorded;
    }

    private void record(long id, ServerDescriptor holder, Finding finding, Runnable then) {
        boolean damaged = !finding.equals(Finding.SOUND);
        Runnable remember = () -> {
            Chunk now = context.state().chunks.find(id);
            registry.damage.answered(
                    id, holder, damaged && now != null && now.getDamagedList().contains(holder.id) ? finding : null);
            then.run();
        };
        Chunk chunk = context.state().chunks.find(id);
        if (chunk == null
                || (chunk.getCopiesList().contains(holder.id)
                        && chunk.getDamagedList().contains(holder.id) == damaged)) {
            remember.run();
        } else {
            context.changeCopies(
                    holder.id, damaged ? CopyChange.Kind.DAMAGED : CopyChange.Kind.SOUND, List.of(id), remember);
        }
    }

    private void finish(long id, boolean worked) {
        busy.remove(id);
        onFinished.accept(id, worked);
    }
}
