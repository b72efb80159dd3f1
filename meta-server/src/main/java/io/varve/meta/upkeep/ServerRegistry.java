package io.varve.meta.upkeep;

import com.google.common.collect.Iterables;
import io.varve.meta.state.Lineage;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.CopyChange;
import io.varve.meta.stored.KnownServer;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.HeartbeatReply;
import io.varve.protocol.wire.PlanMaintenance;
import io.varve.protocol.wire.Server;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Which chunk servers are up, and how much room they have. */
final class ServerRegistry {
    private static final Logger LOG = LoggerFactory.getLogger(ServerRegistry.class);
    private static final Duration LONGEST_MAINTENANCE = Duration.ofDays(7);
    private static final Duration MAX_SILENCE = Duration.ofMillis(3500);

    final KnownDamage damage;

    private final LeaderContext context;
    private final Consumer<ServerDescriptor> onChange;
    private final Map<Long, ServerDescriptor> servers = new TreeMap<>();
    private Set<String> racks = Set.of();
    private Set<String> hosts = Set.of();
    private int members;
    private boolean holdRequested;

    /** The listener is told of each server whose copies need assessing again, as when it has come up or gone down. */
    ServerRegistry(LeaderContext context, KnownDamage damage, Consumer<ServerDescriptor> onChange) {
        this.context = context;
        this.damage = damage;
        this.onChange = onChange;
        context.state()
                .chunks
                .servers()
                .forEach(known -> servers.put(known.getServer().getId(), new ServerDescriptor(context, known)));
        members = countMembers();
    }

    Collection<ServerDescriptor> all() {
        return servers.values();
    }

    ServerDescriptor server(long id) {
        return Objects.requireNonNull(servers.get(id), "A chunk names an unknown server.");
    }

    List<ServerDescriptor> holders(Chunk chunk) {
        return chunk.getCopiesList().stream().map(this::server).toList();
    }

    @Nullable
    Parts partsIncluding(long id, Chunk chunk) {
        return Parts.including(context.state().chunks, id, chunk);
    }

    /** How many racks, and how many hosts, take copies. */
    int racks() {
        return racks.size();
    }

    int hosts() {
        return hosts.size();
    }

    /**
     * A file may ask for more copies than there are servers, and then has one on each. Servers that are down still count,
     * and the cluster's own setting is never lowered.
     */
    int attainable(int replication) {
        return Math.min(replication, Math.max(context.settings().replication(), members));
    }

    /** Nothing may be deleted from any server while this is true. */
    boolean isHeld() {
        return holdRequested || context.state().lineage.isHeld();
    }

    void hold(ServerDescriptor server) {
        if (!isHeld()) {
            LOG.error("{} holds data that is newer than this metadata; nothing will be deleted", server.info.getName());
            holdRequested = true;
            context.log().submit(Command.newBuilder().setHold(true), outcome -> holdRequested = false);
        }
    }

    void heartbeat(Heartbeat beat, OrderLink link, Consumer<HeartbeatReply> answer) {
        Server info = beat.getServer();
        ServerDescriptor server = servers.get(info.getId());
        if (server == null || !server.info.equals(info)) {
            store(info, server != null && server.draining, () -> heartbeat(beat, link, answer));
            return;
        }
        Lineage lineage = context.state().lineage;
        if (!lineage.hasPassed(beat.getMark())) {
            hold(server);
        }
        if (beat.getFailedDisksCount() != server.report.getFailedDisksCount()) {
            server.inventoryDueNanos = context.now();
        }
        server.report = beat;
        server.tiers.report(beat);
        server.freeBytes = beat.getFreeBytes();
        server.storedBytes = beat.getStoredBytes();
        server.heardNanos = context.now();
        if (!link.equals(server.link()) && link.isOpen()) {
            markUp(server, link);
        }
        Runnable reply = () -> answer.accept(HeartbeatReply.newBuilder()
                .setTokenSecret(context.state().trust.tokenSecret())
                .setOtherTokenSecret(context.state().trust.keys().getOther().getTokenSecret())
                .setKeyRevision(context.state().trust.keys().getStatus().getRevision())
                .setFeatureLevel(context.state().level())
                .setNowMillis(context.wallMillis().getAsLong())
                // The server keeps its newer mark until the hold is in the log, so that a next leader would see it
                // too.
                .setMark(holdRequested ? beat.getMark() : lineage.mark())
                .build());
        List<Long> damaged = new ArrayList<>();
        for (long id : Iterables.limit(beat.getDamagedList(), 10_000)) {
            Chunk chunk = context.state().chunks.find(id);
            if (chunk != null && chunk.getDamagedList().contains(server.id)) {
                damage.worsened(id, server);
            } else if (chunk != null && chunk.getCopiesList().contains(server.id)) {
                damaged.add(id);
            }
        }
        if (damaged.isEmpty()) {
            reply.run();
        } else {
            LOG.warn("{} reports {} damaged copies", info.getName(), damaged.size());
            context.changeCopies(server.id, CopyChange.Kind.DAMAGED, damaged, reply);
        }
    }

    void store(Server info, boolean draining, Runnable then) {
        KnownServer known =
                KnownServer.newBuilder().setServer(info).setDraining(draining).build();
        context.log().submit(Command.newBuilder().setPutServer(known), outcome -> {
            ServerDescriptor server = servers.computeIfAbsent(info.getId(), id -> new ServerDescriptor(context, known));
            server.info = info;
            server.draining = draining;
            changed(server);
            then.run();
        });
    }

    void planMaintenance(PlanMaintenance plan, Runnable then) throws FsException {
        FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "Planned maintenance");
        if (Long.compareUnsigned(plan.getMillis(), LONGEST_MAINTENANCE.toMillis()) > 0) {
            throw FsException.of(
                    Code.EINVAL,
                    "Maintenance lasts at most %d days; decommission the server instead.",
                    LONGEST_MAINTENANCE.toDays());
        }
        List<ServerDescriptor> onHost = servers.values().stream()
                .filter(server -> server.info.getHost().equals(plan.getHost()))
                .toList();
        if (onHost.isEmpty()) {
            throw FsException.of(
                    Code.ENOENT,
                    "No chunk server is on a host called %s; 'varve status' lists the hosts.",
                    plan.getHost());
        }
        context.log().submit(Command.newBuilder().setMaintenance(plan), outcome -> {
            // For a host that is down already, this stops the copying that has begun.
            for (ServerDescriptor server : onHost) {
                if (server.overdue
                        && !server.isLeaving()
                        && !server.maintenanceLeft().isZero()) {
                    server.overdue = false;
                    changed(server);
                }
            }
            then.run();
        });
    }

    void tick() {
        for (ServerDescriptor server : List.copyOf(servers.values())) {
            OrderLink link = server.link();
            if (link != null && (!link.isOpen() || context.hasPassed(MAX_SILENCE, server.heardNanos))) {
                LOG.warn("Chunk server {} is down", server.info.getName());
                server.setLink(null);
                server.downSinceNanos = context.now();
                changed(server);
            } else if (link == null
                    && !server.overdue
                    && (server.isLeaving() || server.maintenanceLeft().isZero())
                    && context.hasPassed(context.settings().repairGrace(), server.downSinceNanos)) {
                server.overdue = true;
                changed(server);
            } else if (link == null
                    && server.overdue
                    && server.isLeaving()
                    && context.state().chunks.chunksOn(server.id).isEmpty()) {
                forget(server);
            }
        }
    }

    private void forget(ServerDescriptor server) {
        context.log().submit(Command.newBuilder().setForgetServer(server.id), outcome -> {
            if (context.state().chunks.server(server.id) == null && servers.remove(server.id) != null) {
                LOG.info("Chunk server {} has left the cluster", server.info.getName());
                server.setLink(null);
            }
        });
    }

    private void markUp(ServerDescriptor server, OrderLink link) {
        LOG.info("Chunk server {} at {} is up", server.info.getName(), server.info.getAddress());
        server.setLink(link);
        damage.forgetAllOn(server);
        server.overdue = false;
        server.superseded = false;
        server.mayDropUnknownCopies = false;
        server.inventoryDueNanos = context.now();
        for (ServerDescriptor other : servers.values()) {
            if (other.id != server.id && other.info.getAddress().equals(server.info.getAddress())) {
                other.setLink(null);
                other.superseded = true;
                other.overdue = true;
                changed(other);
            }
        }
        changed(server);
    }

    private void changed(ServerDescriptor server) {
        int racksBefore = racks();
        int hostsBefore = hosts();
        int membersBefore = members;
        members = countMembers();
        racks = labels(Server::getRack);
        hosts = labels(Server::getHost);
        int widest = context.state().chunks.widestStripe();
        // With more hosts or racks, the copies of any chunk may now be spread better.
        boolean wider = (racksBefore < Math.max(2, widest) && racks() > racksBefore)
                || (hostsBefore < Math.max(Limits.REPLICATION, widest) && hosts() > hostsBefore)
                || (Math.min(membersBefore, members) < Limits.REPLICATION && members != membersBefore);
        (wider ? servers.values() : List.of(server)).forEach(onChange);
    }

    private int countMembers() {
        return (int)
                servers.values().stream().filter(server -> !server.isLeaving()).count();
    }

    private Set<String> labels(Function<Server, String> label) {
        return servers.values().stream()
                .filter(ServerDescriptor::takesCopies)
                .map(server -> label.apply(server.info))
                .collect(Collectors.toSet());
    }
}
