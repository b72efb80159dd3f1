package io.varve.meta.leader;

import io.varve.meta.stored.Command;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.meta.upkeep.Upkeep;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.Leadership;
import io.varve.protocol.wire.Member;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaServerStatus;
import io.varve.protocol.wire.ProcessVersion;
import io.varve.protocol.wire.Software;
import io.varve.protocol.wire.Upgrade;
import io.varve.protocol.wire.UpgradeStatus;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Tells what each process runs, and raises the feature level once every server can follow. */
final class Upgrades {
    private final LeaderContext context;
    private final Group group;
    private final HostServer hostServer;
    private final Upkeep upkeep;
    private final Clients clients;
    private final Map<Long, Software> chunkServers = new HashMap<>();
    /** The level that servers must support. It rises when the leader decides so, ahead of the log. */
    private int requiredLevel;

    private int membersJoining;

    Upgrades(LeaderContext context, Group group, HostServer hostServer, Upkeep upkeep, Clients clients) {
        this.context = context;
        this.group = group;
        this.hostServer = hostServer;
        this.upkeep = upkeep;
        this.clients = clients;
        requiredLevel = context.state().level();
    }

    void admit(Heartbeat beat) throws FsException {
        FeatureLevel.requireSupport(
                beat.getSoftware(),
                requiredLevel,
                "Chunk server " + beat.getServer().getName());
        chunkServers.put(beat.getServer().getId(), beat.getSoftware());
    }

    CompletableFuture<?> add(Member member) throws FsException {
        FeatureLevel.requireSupport(member.getSoftware(), requiredLevel, "Meta server " + member.getAddress());
        membersJoining++;
        return group.add(member).whenCompleteAsync((done, failure) -> membersJoining--, context.locked());
    }

    void handle(Call call, Upgrade request) {
        List<CompletableFuture<ProcessVersion>> members =
                group.members().stream().map(member -> ask(member.getAddress())).toList();
        CompletableFuture.allOf(members.toArray(CompletableFuture<?>[]::new))
                .thenRunAsync(
                        () -> {
                            List<ProcessVersion> servers = Stream.concat(
                                            members.stream().map(CompletableFuture::join), chunkServerVersions())
                                    .toList();
                            try {
                                if (request.getFinish() && context.state().level() < FeatureLevel.HIGHEST) {
                                    requireAllCanFollow(servers);
                                    requiredLevel = FeatureLevel.HIGHEST;
                                    context.log()
                                            .submit(
                                                    Command.newBuilder().setRaiseLevel(requiredLevel),
                                                    outcome -> reply(call, servers));
                                    // Shows at once whether the two releases have applied the log alike.
                                    context.log()
                                            .submit(Command.newBuilder().setCheckpoint(Empty.getDefaultInstance()));
                                } else {
                                    reply(call, servers);
                                }
                            } catch (FsException e) {
                                call.fail(e);
                            }
                        },
                        context.locked());
    }

    private CompletableFuture<ProcessVersion> ask(String address) {
        ProcessVersion.Builder member = process(ProcessVersion.Role.META_SERVER, address);
        return hostServer
                .probe(address)
                .thenApply(Leadership::getSoftware)
                .handle((software, failure) -> (failure == null ? member.setSoftware(software) : member).build());
    }

    /** A server that has been retired and is down is left out. Should it return with an old release, it is refused. */
    private Stream<ProcessVersion> chunkServerVersions() {
        ClusterStatus.Builder status = ClusterStatus.newBuilder();
        upkeep.report(status);
        return status.getChunkServersList().stream()
                .filter(known -> known.getUp() || !known.getDraining())
                .map(known -> {
                    ProcessVersion.Builder server = process(
                            ProcessVersion.Role.CHUNK_SERVER,
                            known.getServer().getName() + " ("
                                    + known.getServer().getAddress() + ")");
                    Software software =
                            known.getUp() ? chunkServers.get(known.getServer().getId()) : null;
                    return (software == null ? server : server.setSoftware(software)).build();
                });
    }

    private void requireAllCanFollow(List<ProcessVersion> servers) throws FsException {
        List<String> asked = servers.stream().map(ProcessVersion::getName).toList();
        if (membersJoining > 0
                || !group.members().stream().map(MetaServerStatus::getAddress).allMatch(asked::contains)) {
            throw FsException.of(Code.EBUSY, "A meta server is joining; finish the upgrade when it has.");
        }
        List<String> obstacles = servers.stream()
                .filter(server -> server.getSoftware().getHighestLevel() < FeatureLevel.HIGHEST)
                .map(server -> (server.getRole() == ProcessVersion.Role.META_SERVER ? "meta server " : "chunk server ")
                        + server.getName()
                        + (server.hasSoftware() ? " runs an older release" : " is down"))
                .toList();
        if (!obstacles.isEmpty()) {
            throw FsException.of(Code.EBUSY, "The upgrade cannot be finished: %s.", String.join("; ", obstacles));
        }
    }

    private void reply(Call call, List<ProcessVersion> servers) {
        UpgradeStatus.Builder status = UpgradeStatus.newBuilder()
                .setFeatureLevel(context.state().level())
                .setHighestLevel(FeatureLevel.HIGHEST)
                .addAllProcesses(servers);
        clients.connected()
                .forEach(link -> status.addProcesses(process(ProcessVersion.Role.CLIENT, link.connection.toString())
                        .setSoftware(link.software)));
        call.reply(MetaReply.newBuilder().setUpgrade(status).build());
    }

    private static ProcessVersion.Builder process(ProcessVersion.Role role, String name) {
        return ProcessVersion.newBuilder().setRole(role).setName(name);
    }
}
