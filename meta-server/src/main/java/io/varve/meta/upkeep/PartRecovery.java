package io.varve.meta.upkeep;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.varve.meta.state.Conversions;
import io.varve.meta.stored.Adopt;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Conversion;
import io.varve.meta.stored.Manifest;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Part;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.TreeMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Metadata that has been set back names copies and parts that later conversions have replaced. While deleting is on hold,
 * this looks for manifests among the chunks that it does not know, and has chunks that cannot be read adopt their parts.
 */
final class PartRecovery {
    private static final Logger LOG = LoggerFactory.getLogger(PartRecovery.class);
    private static final int MAX_READS = 16;

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final ListMultimap<Long, Found> unknown = ArrayListMultimap.create();
    private final Queue<Found> unread = new ArrayDeque<>();
    /** By the ids of their own chunks. */
    private final Map<Long, Manifest> manifests = new TreeMap<>();

    /** Chunks that could be manifests, of which no copy has been read because the reads failed. */
    private final Set<Long> unreadable = new HashSet<>();

    private int reading;

    private record Found(ServerDescriptor server, long chunk, long length) {}

    PartRecovery(LeaderContext context, ServerRegistry registry) {
        this.context = context;
        this.registry = registry;
    }

    static Manifest signed(LeaderContext context, Manifest.Builder manifest) {
        return manifest.setSignature(context.state()
                        .signer
                        .signManifest(manifest.clearSignature().build().toByteString()))
                .build();
    }

    /** An inventory has a copy of a chunk that is not recorded, or only as one that a leader was filling. */
    void found(ServerDescriptor server, Copy copy) {
        if (!registry.isHeld() || !copy.getSealed()) {
            return;
        }
        Found found = new Found(server, copy.getChunk(), copy.getLength());
        if (!unknown.containsEntry(found.chunk(), found)) {
            unknown.put(found.chunk(), found);
        }
        if (found.length() <= Limits.MANIFEST_BYTES) {
            unread.add(found);
            readMore();
        }
    }

    boolean isIdle() {
        return reading == 0 && unread.isEmpty();
    }

    /** Whether some parts of a chunk that cannot be read may be here, though too few to adopt them. */
    boolean mayHaveStrayParts() {
        return !unreadable.isEmpty() || manifests.values().stream().anyMatch(this::isWanted);
    }

    /** Returns whether it has begun to adopt any. */
    boolean round() {
        if (!registry.isHeld()) {
            unknown.clear();
            manifests.clear();
            unreadable.clear();
            return false;
        }
        Set<Long> adopting = new HashSet<>();
        for (Manifest manifest : manifests.values()) {
            if (!adopting.contains(manifest.getChunk()) && isWanted(manifest) && adopt(manifest)) {
                adopting.add(manifest.getChunk());
            }
        }
        return !adopting.isEmpty();
    }

    private boolean isWanted(Manifest manifest) {
        Chunk chunk = context.state().chunks.find(manifest.getChunk());
        return chunk != null
                && chunk.getConversion().getManifest()
                        != manifest.getConversion().getManifest()
                && isUnavailable(manifest.getChunk(), chunk);
    }

    private boolean isUnavailable(long id, Chunk chunk) {
        if (!chunk.hasConversion()) {
            return chunk.getLength() > 0
                    && !Copies.of(id, chunk, registry).unavailable().isEmpty();
        }
        Parts parts = Parts.of(context.state().chunks, id, chunk);
        return parts.members().stream()
                .anyMatch(part -> !Copies.of(part.id(), part.stored(), registry, parts)
                        .unavailable()
                        .isEmpty());
    }

    /** Only if enough parts are on servers that are up. The rest are then rebuilt. */
    private boolean adopt(Manifest manifest) {
        Conversion conversion = manifest.getConversion();
        Adopt.Builder adopt = Adopt.newBuilder().setManifest(manifest);
        for (Part part : conversion.getPartsList()) {
            adopt.addFoundBuilder()
                    .setReplication(manifest.getReplication())
                    .addAllCopies(holders(part.getChunk(), part.getLength()));
        }
        if (adopt.getFoundList().stream()
                        .filter(part -> part.getCopiesCount() > 0)
                        .count()
                < Conversions.dataParts(conversion)) {
            return false;
        }
        adopt.addFoundBuilder()
                .setReplication(
                        manifest.getReplication() + conversion.getPolicy().getParityParts())
                .addAllCopies(holders(conversion.getManifest(), manifest.getSerializedSize()));
        LOG.info(
                "Chunk {} has been converted since this metadata was current; taking its parts",
                Long.toHexString(manifest.getChunk()));
        context.log().submit(Command.newBuilder().setAdopt(adopt));
        return true;
    }

    private List<Long> holders(long chunk, long length) {
        return unknown.get(chunk).stream()
                .filter(found -> found.length() == length && found.server().isUp())
                .map(found -> found.server().id)
                .toList();
    }

    /** A read that fails is made again after the next inventory. */
    private void readMore() {
        while (reading < MAX_READS && !unread.isEmpty()) {
            Found next = unread.remove();
            if (next.server().isUp() && !manifests.containsKey(next.chunk())) {
                reading++;
                next.server()
                        .order(Order.newBuilder().setReadManifest(next.chunk()))
                        .whenComplete((read, failure) -> {
                            reading--;
                            if (failure == null) {
                                keepIfManifest(next.chunk(), read.getManifest());
                                unreadable.remove(next.chunk());
                            } else if (!manifests.containsKey(next.chunk())) {
                                unreadable.add(next.chunk());
                            }
                            readMore();
                        });
            }
        }
    }

    private void keepIfManifest(long chunk, ByteString bytes) {
        try {
            Manifest manifest = Manifest.parseFrom(bytes);
            if (manifest.getConversion().getManifest() == chunk
                    && signed(context, manifest.toBuilder()).equals(manifest)) {
                manifests.put(chunk, manifest);
            }
        } catch (InvalidProtocolBufferException notAManifest) {
            // It is a small file's chunk.
        }
    }
}
