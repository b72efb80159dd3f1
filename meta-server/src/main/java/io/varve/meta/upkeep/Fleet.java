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
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Which chunk servers are up, and how much room they have. */
final class Fleet {
    private static final Logger LOG = LoggerFactory.getLogger(Fleet.class);
    private static final Duration LONGEST_MAINTENANCE = Duration.ofDays(7);
    private static final Duration MAX_SILENCE = Duration.ofMillis(3500);

    final KnownDamage damage;

    private final LeaderContext context;
    private final Consumer<Node> onChange;
    private final Map<Long, Node> nodes = new TreeMap<>();
    private Set<String> racks = Set.of();
    private Set<String> hosts = Set.of();
    private int members;
    private boolean holdRequested;

    /** The listener hears of a server whose copies have come to count for more, or for less. */
    Fleet(LeaderContext context, KnownDamage damage, Consumer<Node> onChange) {
        this.context = context;
        this.damage = damage;
        this.onChange = onChange;
        context.state()
                .chunks
                .servers()
                .forEach(known -> nodes.put(known.getServer().getId(), new Node(context, known)));
        members = countMembers();
    }

    Collection<Node> all() {
        return nodes.values();
    }

    Node node(long id) {
        return Objects.requireNonNull(nodes.get(id), "A chunk names an unknown server.");
    }

    List<Node> holders(Chunk chunk) {
        return chunk.getCopiesList().stream().map(this::node).toList();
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

    void hold(Node witness) {
        if (!isHeld()) {
            LOG.error(
                    "{} holds data that is newer than this metadata; nothing will be deleted",
                    witness.server.getName());
            holdRequested = true;
            context.log().submit(Command.newBuilder().setHold(true), outcome -> holdRequested = false);
        }
    }

    void heartbeat(Heartbeat beat, OrderLink link, Consumer<HeartbeatReply> answer) {
        Server server = beat.getServer();
        Node node = nodes.get(server.getId());
        if (node == null || !node.server.equals(server)) {
            store(server, node != null && node.draining, () -> heartbeat(beat, link, answer));
            return;
        }
        Lineage lineage = context.state().lineage;
        if (!lineage.hasPassed(beat.getMark())) {
            hold(node);
        }
        if (beat.getFailedDisksCount() != node.report.getFailedDisksCount()) {
            node.inventoryDueNanos = context.now();
        }
        node.report = beat;
        node.freeBytes = beat.getFreeBytes();
        node.storedBytes = beat.getStoredBytes();
        node.heardNanos = context.now();
        if (!link.equals(node.link()) && link.isOpen()) {
            markUp(node, link);
        }
        Runnable reply = () -> answer.accept(HeartbeatReply.newBuilder()
                .setTokenSecret(context.state().secret)
                .setFeatureLevel(context.state().level())
                .setNowMillis(context.wallMillis().getAsLong())
                // The server keeps its evidence until the hold is in the log.
                .setMark(holdRequested ? beat.getMark() : lineage.mark())
                .build());
        List<Long> damaged = new ArrayList<>();
        for (long id : Iterables.limit(beat.getDamagedList(), 10_000)) {
            Chunk chunk = context.state().chunks.find(id);
            if (chunk != null && chunk.getDamagedList().contains(node.id)) {
                damage.worsened(id, node);
            } else if (chunk != null && chunk.getCopiesList().contains(node.id)) {
                damaged.add(id);
            }
        }
        if (damaged.isEmpty()) {
            reply.run();
        } else {
            LOG.warn("{} reports {} damaged copies", server.getName(), damaged.size());
            context.changeCopies(node.id, CopyChange.Kind.DAMAGED, damaged, reply);
        }
    }

    void store(Server server, boolean draining, Runnable then) {
        KnownServer known =
                KnownServer.newBuilder().setServer(server).setDraining(draining).build();
        context.log().submit(Command.newBuilder().setPutServer(known), outcome -> {
            Node node = nodes.computeIfAbsent(server.getId(), id -> new Node(context, known));
            node.server = server;
            node.draining = draining;
            changed(node);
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
        List<Node> onHost = nodes.values().stream()
                .filter(node -> node.server.getHost().equals(plan.getHost()))
                .toList();
        if (onHost.isEmpty()) {
            throw FsException.of(
                    Code.ENOENT,
                    "No chunk server is on a host called %s; 'varve status' lists the hosts.",
                    plan.getHost());
        }
        context.log().submit(Command.newBuilder().setMaintenance(plan), outcome -> {
            // For a host that is down already, this stops the copying that has begun.
            for (Node node : onHost) {
                if (node.overdue && !node.isLeaving() && !node.maintenanceLeft().isZero()) {
                    node.overdue = false;
                    changed(node);
                }
            }
            then.run();
        });
    }

    void tick() {
        for (Node node : List.copyOf(nodes.values())) {
            OrderLink link = node.link();
            if (link != null && (!link.isOpen() || context.hasPassed(MAX_SILENCE, node.heardNanos))) {
                LOG.warn("Chunk server {} is down", node.server.getName());
                node.setLink(null);
                node.downSinceNanos = context.now();
                changed(node);
            } else if (link == null
                    && !node.overdue
                    && (node.isLeaving() || node.maintenanceLeft().isZero())
                    && context.hasPassed(context.settings().repairGrace(), node.downSinceNanos)) {
                node.overdue = true;
                changed(node);
            } else if (link == null
                    && node.overdue
                    && node.isLeaving()
                    && context.state().chunks.chunksOn(node.id).isEmpty()) {
                forget(node);
            }
        }
    }

    private void forget(Node node) {
        context.log().submit(Command.newBuilder().setForgetServer(node.id), outcome -> {
            if (context.state().chunks.server(node.id) == null && nodes.remove(node.id) != null) {
                LOG.info("Chunk server {} has left the cluster", node.server.getName());
                node.setLink(null);
            }
        });
    }

    private void markUp(Node node, OrderLink link) {
        LOG.info("Chunk server {} at {} is up", node.server.getName(), node.server.getAddress());
        node.setLink(link);
        damage.forgetAllOn(node);
        node.overdue = false;
        node.superseded = false;
        node.straysCondemned = false;
        node.inventoryDueNanos = context.now();
        for (Node other : nodes.values()) {
            if (other.id != node.id && other.server.getAddress().equals(node.server.getAddress())) {
                other.setLink(null);
                other.superseded = true;
                other.overdue = true;
                changed(other);
            }
        }
        changed(node);
    }

    private void changed(Node node) {
        int racksBefore = racks();
        int hostsBefore = hosts();
        int membersBefore = members;
        members = countMembers();
        racks = labels(Server::getRack);
        hosts = labels(Server::getHost);
        // Copies that had nowhere better to be may have now.
        boolean wider = (racksBefore < 2 && racks() > racksBefore)
                || (hostsBefore < Limits.REPLICATION && hosts() > hostsBefore)
                || (Math.min(membersBefore, members) < Limits.REPLICATION && members != membersBefore);
        (wider ? nodes.values() : List.of(node)).forEach(onChange);
    }

    private int countMembers() {
        return (int) nodes.values().stream().filter(node -> !node.isLeaving()).count();
    }

    private Set<String> labels(Function<Server, String> label) {
        return nodes.values().stream()
                .filter(Node::takesCopies)
                .map(node -> label.apply(node.server))
                .collect(Collectors.toSet());
    }
}
