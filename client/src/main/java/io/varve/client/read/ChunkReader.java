package io.varve.client.read;

import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import com.google.common.collect.Range;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.client.session.Suspects;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.wire.Check;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.Holder;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.ReadReply;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.Stripe;
import io.varve.protocol.wire.StripePart;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Fetches verified bytes of a chunk from the nearest copy that has them, and hedges when one is slow. */
public final class ChunkReader {
    private static final int READ_LANE = 0;
    private static final Duration READ_LIMIT = Duration.ofSeconds(20);
    private static final int MAX_CHECKS = 32;
    /** How many servers are asked to reconstruct. Each asks all the others, so more would only repeat its failure. */
    private static final int MAX_RECONSTRUCTORS = 3;

    private static final Duration HEDGE_AFTER = Duration.ofMillis(500);

    final Environment environment;
    final ReadAheadBudget readAhead;

    private final ConnectionPool connections;
    private final Suspects suspects;
    private final HedgeTimer hedges;
    private final LocalCopies localCopies = new LocalCopies();
    private final Set<Suspicion> checking = ConcurrentHashMap.newKeySet();
    private final String host;
    private final String rack;
    private final Meter localBytes;
    private final Meter remoteBytes;
    private final Meter inPlaceBytes;
    private final Meter damagedReads;

    /** @param stripe set if the server is to reconstruct what it does not have */
    private record Route(Server server, @Nullable Stripe stripe) {}

    private record Suspicion(long server, long chunk) {}

    public ChunkReader(
            Environment environment, ConnectionPool connections, String host, String rack, MetricRegistry metrics) {
        this.connections = connections;
        this.environment = environment;
        this.host = host;
        this.rack = rack;
        readAhead = new ReadAheadBudget(environment);
        hedges = new HedgeTimer(environment, HEDGE_AFTER);
        suspects = new Suspects(environment);
        localBytes = metrics.meter("client.read_local_bytes");
        remoteBytes = metrics.meter("client.read_remote_bytes");
        inPlaceBytes = metrics.meter("client.read_in_place_bytes");
        damagedReads = metrics.meter("client.damaged_reads");
    }

    /** Has one server verify a range on its disk, and say what is bad in it. */
    public CompletableFuture<Damage> check(Server server, Check.Builder check) {
        ChunkRequest request =
                ChunkRequest.newBuilder().setCheck(check.setListDamage(true)).build();
        return connections
                .get(server.getAddress(), READ_LANE)
                .thenCompose(connection -> connection.call(request, Damage.parser(), Duration.ofMinutes(2)));
    }

    /** Whether every copy is known to lack some of these bytes of the extent's chunk. */
    static boolean touchesLost(LocatedExtent extent, long chunkOffset, int length) {
        return extent.getLostCount() > 0
                && Ranges.fromWire(extent.getLostList())
                        .intersects(Range.closedOpen(chunkOffset, chunkOffset + length));
    }

    /**
     * Asks a server at once, unless the bytes can be read in place when they are needed. Bytes that come from this host
     * are counted in {@code local}.
     */
    RangeFetch.Part read(
            Layout layout, LocatedExtent extent, long fileOffset, int length, boolean ahead, AtomicLong local) {
        long chunkOffset = extent.getToken().getStart() + fileOffset - extent.getFileOffset();
        LocalCopy copy = localCopies.find(extent.getToken().getChunk());
        if (copy == null || (ahead && !copy.isCached(chunkOffset + length - 1))) {
            return new RangeFetch.Part(fileOffset, length, () -> fetch(layout, extent, chunkOffset, length, local))
                    .start();
        }
        return new RangeFetch.Part(fileOffset, length, () -> {
            ByteBuf bytes = copy.read(chunkOffset, length);
            if (bytes == null) {
                return fetch(layout, extent, chunkOffset, length, local);
            }
            inPlaceBytes.mark(length);
            count(length, copy.server, local);
            return CompletableFuture.completedFuture(bytes);
        });
    }

    private void count(int bytes, Server from, AtomicLong local) {
        boolean onThisHost = distance(from) == 0;
        (onThisHost ? localBytes : remoteBytes).mark(bytes);
        local.addAndGet(onThisHost ? bytes : 0);
    }

    private CompletableFuture<ByteBuf> fetch(
            Layout layout, LocatedExtent extent, long chunkOffset, int length, AtomicLong local) {
        Set<Long> slow = suspects.current();
        // If the copy that is read in place has rotted, asking its server is what gets that reported.
        LocalCopy inPlace = localCopies.find(extent.getToken().getChunk());
        List<Integer> sound = extent.getCopiesList().subList(0, extent.getSoundCopies());
        // Lost bytes are still asked for, since a disk can recover, but only from servers that are up.
        boolean lost = touchesLost(extent, chunkOffset, length);
        List<Route> order = extent.getCopiesList().stream()
                .limit(lost ? extent.getSoundCopies() + extent.getDamagedCopies() : extent.getCopiesCount())
                .sorted(Comparator.<Integer, Boolean>comparing(copy -> !sound.contains(copy))
                        .thenComparing(
                                copy -> slow.contains(layout.getServers(copy).getId()))
                        .thenComparing(copy -> inPlace == null
                                || inPlace.server.getId()
                                        != layout.getServers(copy).getId())
                        .thenComparing(copy -> distance(layout.getServers(copy))))
                .map(copy -> new Route(layout.getServers(copy), null))
                .collect(Collectors.toCollection(ArrayList::new));
        if (extent.hasStripe()) {
            long promising = sound.stream()
                    .filter(copy -> !slow.contains(layout.getServers(copy).getId()))
                    .count();
            order.addAll(
                    (int) promising, reconstructors(layout.getStripes(extent.getStripe()), extent, chunkOffset, slow));
        }
        Fetch fetch = new Fetch(extent.getToken(), chunkOffset, length, lost, order, local);
        fetch.tryNext();
        return fetch.result;
    }

    /** The nearest servers that hold other parts. Those that are equally near take turns, frame by frame. */
    private List<Route> reconstructors(Stripe stripe, LocatedExtent extent, long chunkOffset, Set<Long> slow) {
        List<Server> servers = new ArrayList<>();
        for (StripePart part : stripe.getPartsList()) {
            for (Holder holder : part.getHoldersList()) {
                // The copies of a part that has no parity can still make up for each other's damage.
                if (holder.getState() != Holder.State.DOWN
                        && (part.getChunk() != extent.getToken().getChunk() || stripe.getPartsCount() == 1)) {
                    servers.add(holder.getServer());
                }
            }
        }
        Collections.rotate(servers, (int) (chunkOffset / Checksums.MAX_FRAME_BYTES));
        return servers.stream()
                .sorted(Comparator.<Server, Boolean>comparing(server -> slow.contains(server.getId()))
                        .thenComparing(this::distance))
                .limit(MAX_RECONSTRUCTORS)
                .map(server -> new Route(server, stripe))
                .toList();
    }

    private static boolean isOpen(CompletableFuture<Connection> connecting) {
        return connecting
                .thenApply(Connection::isOpen)
                .exceptionally(failed -> false)
                .getNow(false);
    }

    private int distance(Server server) {
        return server.getHost().equals(host) ? 0 : server.getRack().equals(rack) ? 1 : 2;
    }

    /** Of several servers' failures, the one reported is that with the highest rank: a retry is likeliest to mend it. */
    private static int rank(FsException failure) {
        return switch (failure.code()) {
            case CHUNK_ABSENT -> 0;
            case CHUNK_DAMAGED -> 1;
            case UNREACHABLE -> 3;
            default -> 2;
        };
    }

    private final class Fetch {
        final CompletableFuture<ByteBuf> result = new CompletableFuture<>();
        private final ChunkToken token;
        private final long offset;
        private final int length;
        private final boolean lost;
        private final Iterator<Route> untried;
        private final AtomicLong local;
        private int running;
        private @Nullable FsException failure;

        Fetch(ChunkToken token, long offset, int length, boolean lost, List<Route> routes, AtomicLong local) {
            this.token = token;
            this.offset = offset;
            this.length = length;
            this.lost = lost;
            this.local = local;
            untried = routes.iterator();
        }

        synchronized void tryNext() {
            if (result.isDone() || !untried.hasNext()) {
                if (running == 0) {
                    result.completeExceptionally(verdict());
                }
                return;
            }
            Route route = untried.next();
            Server server = route.server();
            Stripe stripe = route.stripe();
            running++;
            ChunkRequest request = ChunkRequest.newBuilder()
                    .setRead(Read.newBuilder()
                            .setToken(
                                    stripe == null
                                            ? token
                                            : token.toBuilder()
                                                    .setStripe(stripe)
                                                    .build())
                            .setOffset(offset)
                            .setLength(length))
                    .build();
            CompletableFuture<Connection> connecting = connections.get(server.getAddress(), READ_LANE);
            CompletableFuture<Reply<ReadReply>> attempt = connecting.thenCompose(connection -> {
                if (stripe == null && !token.getPacked()) {
                    localCopies.reading(server, connection, token);
                }
                return connection.exchange(request, Unpooled.EMPTY_BUFFER, ReadReply.parser(), READ_LIMIT);
            });
            attempt.whenComplete((reply, thrown) -> {
                try {
                    if (thrown != null) {
                        FsException cause = FsException.from(thrown);
                        // One that reconstructs may only be passing on that others are out of reach.
                        if (cause.code() == Code.UNREACHABLE && (stripe == null || !isOpen(connecting))) {
                            suspects.add(server.getId());
                        }
                        failed(cause);
                    } else {
                        received(server, stripe == null, reply);
                    }
                } catch (RuntimeException | Error e) {
                    // The future would swallow it, and the reader would wait for ever.
                    result.completeExceptionally(e);
                }
            });
            if (untried.hasNext()) {
                hedgeIfLate(route, connecting, attempt);
            }
        }

        /** Not while bytes are arriving: on a slow link, a second request would only halve the speed. */
        private void hedgeIfLate(Route route, CompletableFuture<Connection> connecting, CompletableFuture<?> attempt) {
            Runnable hedge = () -> {
                if (attempt.isDone()) {
                    return;
                }
                if (connecting
                        .thenApply(Connection::isReceivingReply)
                        .exceptionally(failed -> false)
                        .getNow(false)) {
                    hedgeIfLate(route, connecting, attempt);
                } else {
                    // One that reconstructs may be waiting for another, and its own parts are still best read from it.
                    if (route.stripe() == null) {
                        suspects.add(route.server().getId());
                    }
                    tryNext();
                }
            };
            hedges.add(hedge);
            // So that the timer does not hold on to the bytes.
            attempt.whenComplete((reply, failure) -> hedges.remove(hedge));
        }

        private void received(Server server, boolean fromItsCopy, Reply<ReadReply> reply) {
            ByteBuf payload = reply.payload();
            if (!Checksums.cover(reply.header().getPiecesList(), payload, offset, length)) {
                payload.release();
                damagedReads.mark();
                if (!lost && fromItsCopy) {
                    askToCheck(server);
                }
                failed(FsException.of(Code.CHUNK_DAMAGED, "A copy of chunk %016x is damaged.", token.getChunk()));
                return;
            }
            if (lost && fromItsCopy) {
                askToCheck(server);
            }
            if (fromItsCopy) {
                count(length, server, local);
            } else {
                remoteBytes.mark(length);
            }
            if (!result.complete(
                    payload.slice((int) (offset - reply.header().getPieces(0).getOffset()), length))) {
                payload.release();
            }
        }

        /**
         * For a copy that proved damaged, or sound where the leader has it as lost. Its server verifies it and tells the
         * leader, so a client cannot have a sound copy dropped.
         */
        private void askToCheck(Server server) {
            Suspicion suspicion = new Suspicion(server.getId(), token.getChunk());
            if (checking.size() < MAX_CHECKS && checking.add(suspicion)) {
                Check.Builder check = Check.newBuilder().setToken(token);
                check.getPartBuilder().setOffset(offset).setLength(length);
                check(server, check).whenComplete((ignored, thrown) -> checking.remove(suspicion));
            }
        }

        private FsException verdict() {
            if (lost) {
                return FsException.of(
                        Code.CHUNK_DAMAGED, "Every copy of chunk %016x is damaged there.", token.getChunk());
            }
            return failure != null ? failure : FsException.of(Code.CHUNK_ABSENT, "No server has a copy of the data.");
        }

        private synchronized void failed(FsException cause) {
            running--;
            if (failure == null || rank(cause) >= rank(failure)) {
                failure = cause;
            }
            tryNext();
        }
    }
}
