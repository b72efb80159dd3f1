package io.varve.cli.setup;

import com.google.common.collect.Sets;
import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import io.varve.cli.daemon.Role;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.identity.JoinToken;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Enrolment;
import io.varve.protocol.wire.TrustReply;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        description = {
            "Join a cluster as a host, or as one user's machine, as the token says.",
            "A host starts the roles chunk and compute by default, and meta until the cluster has three.",
            "On a machine that is set up already, it only replaces a certificate that has expired, been revoked or missed a rotation."
        })
public final class JoinCommand implements Callable<Integer> {
    private static final int USUAL_META_SERVERS = 3;

    @Parameters(index = "0", paramLabel = "ADDRESS", description = "HOST or HOST:PORT of any meta server.")
    private String address = "";

    @Parameters(index = "1", paramLabel = "TOKEN", description = "From 'varve init' or 'varve admin invite'.")
    private String typedToken = "";

    @Mixin
    private HostOptions options = new HostOptions();

    @Override
    public Integer call() throws IOException {
        JoinToken token = JoinToken.parse(typedToken);
        HostAndPort server = server();
        Path file = options.conf(!token.forUser());
        if (Files.exists(file)) {
            joinAgain(server, token, Config.load(file));
        } else if (token.forUser()) {
            joinAsUser(server, token, file);
        } else {
            joinAsHost(server, token, file);
        }
        return 0;
    }

    private void joinAsHost(HostAndPort server, JoinToken token, Path file) throws IOException {
        Host host = options.host(file, EnumSet.of(Role.META, Role.CHUNK, Role.COMPUTE), () -> addressFacing(server));
        host.check();
        new Services(host);
        Path keys = writableKeys(Config.blank(file));
        host.makeFolders();

        Enrolment.Builder machine = Enrolment.newBuilder().setName(host.name()).setAddress(host.address());
        if (options.hasRoles()) {
            machine.setRoles(HostRole.mask(Role.certified(host.roles())));
        }
        JoinExchange done = JoinExchange.run(server.toString(), token, machine, host::requireNoDataButOf);
        TrustReply reply = done.reply();
        Set<String> members =
                new LinkedHashSet<>(Setting.META_SERVERS.parse(reply.getSettingsOrThrow(Setting.META_SERVERS.key())));
        Optional<Set<HostRole>> certified = Certificates.roles(done.credential().certificate());
        if (certified.isPresent()) {
            host = host.with(Role.of(certified.get()));
            host.makeFolders();
        } else if (!options.hasRoles() && members.size() >= USUAL_META_SERVERS) {
            host = host.with(Sets.difference(host.roles(), Set.of(Role.META)));
        }
        if (host.roles().contains(Role.META)) {
            members.add(host.listen(Role.META));
        }
        Map<String, String> shared = new HashMap<>(reply.getSettingsMap());
        shared.put(Setting.META_SERVERS.key(), String.join(", ", members));
        Services services = new Services(host);
        saveKeys(done, keys.resolve("node.p12"));
        services.handOver(keys);
        DurableFiles.replaceReadable(file, ConfText.ofHost(host, shared, reply.getWebDaemonsMap()));
        System.out.printf("%s has joined the cluster; its configuration is %s.%n", host.name(), file);
        services.start(options.starts());
    }

    private void joinAsUser(HostAndPort server, JoinToken token, Path file) throws IOException {
        if (options.hasRoles()) {
            throw FsException.of(
                    Code.EINVAL, "That token is for a user, whose machine runs no servers; leave out --roles.");
        }
        Config blank = Config.blank(file);
        String name = options.name(blank);
        Path keys = writableKeys(blank);
        JoinExchange done = JoinExchange.run(
                server.toString(), token, Enrolment.newBuilder().setName(name), cluster -> {});
        saveKeys(done, keys.resolve("user.p12"));
        DurableFiles.replaceReadable(
                file,
                ConfText.ofUser(
                        name, done.reply().getSettingsMap(), done.reply().getWebDaemonsMap()));
        System.out.printf(
                "%s has joined the cluster; the configuration is %s.%n",
                done.reply().getIdentities(0).getName(), file);
    }

    private void joinAgain(HostAndPort server, JoinToken token, Config config) throws IOException {

        String own = "";
        for (Role role : EnumSet.of(Role.META, Role.CHUNK, Role.COMPUTE)) {
            for (String section : role.sectionNames(config)) {
                own = HostAndPort.fromString(config.section(section).get(Setting.LISTEN))
                        .getHost();
            }
        }
        if (token.forUser() && !own.isEmpty()) {
            throw FsException.of(Code.EINVAL, "That token is for a user, but %s is a host's.", config.file());
        }
        writableKeys(config);
        Enrolment.Builder machine = Enrolment.newBuilder()
                .setName(options.name(config))
                .setAddress(own.isEmpty() ? addressFacing(server) : own)
                .setRoles(HostRole.mask(HostRole.configured(config)));
        JoinExchange done = JoinExchange.run(server.toString(), token, machine, cluster -> {
            if (!cluster.equals(config.get(Setting.CLUSTER_ID).toString())) {
                throw FsException.of(
                        Code.EEXIST,
                        "%s is for another cluster; move it away, or name a new file with --conf.",
                        config.file());
            }
        });
        // The CA may have been replaced while this machine was away.
        TrustedAuthorities.of(config)
                .replaceWith(Certificates.parse(done.reply().getAuthority()));
        if (Files.exists(config.credential())) {
            done.credential().replace(config.credential());
        } else {
            done.credential().create(config.credential());
            Files.setOwner(config.credential(), Files.getOwner(config.caCertificate()));
        }
        System.out.printf("%s has a new certificate; running servers take it up by themselves.%n", config.credential());
    }

    private HostAndPort server() throws FsException {
        try {
            HostAndPort server = HostAndPort.fromString(address.strip()).withDefaultPort(Host.DEFAULT_PORT);
            return HostAndPort.fromString(Setting.LISTEN.parse(server.toString()));
        } catch (IllegalArgumentException e) {
            throw FsException.of(Code.EINVAL, "A meta server's address is HOST or HOST:PORT, not '%s'.", address);
        }
    }

    private static Path writableKeys(Config config) throws IOException {
        Path keys = config.credential().resolveSibling("");
        Host.makeOpenFolder(keys);
        if (!Files.isWritable(keys)) {
            throw FsException.of(Code.EACCES, "You may not write to %s; use sudo.", keys);
        }
        return keys;
    }

    private static void saveKeys(JoinExchange done, Path credential) throws IOException {
        CertificateAuthority.publish(
                Certificates.parse(done.reply().getAuthority()), credential.resolveSibling("ca.pem"));
        done.credential().create(credential);
    }

    /** Asks the kernel's routing table; nothing is sent. */
    private static String addressFacing(HostAndPort server) throws IOException {
        InetSocketAddress target = new InetSocketAddress(server.getHost(), server.getPort());
        if (target.isUnresolved()) {
            throw FsException.of(Code.UNREACHABLE, "The host name %s is unknown.", server.getHost());
        }
        try (DatagramSocket probe = new DatagramSocket()) {
            probe.connect(target);
            return InetAddresses.toAddrString(probe.getLocalAddress());
        }
    }
}
