package io.varve.cli.setup;

import com.google.common.net.InetAddresses;
import io.varve.cli.common.EncryptionText;
import io.varve.cli.daemon.Role;
import io.varve.meta.server.MetaServer;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.CertificateAuthority.Terms;
import io.varve.protocol.identity.JoinToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Invitation;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        description = {
            "Make this machine the first host of a new cluster.",
            "It starts the servers, by default of every role, and prints the commands by which two more hosts join."
        })
public final class InitCommand implements Callable<Integer> {
    private static final int INVITED_HOSTS = 2;

    @Mixin
    private HostOptions options = new HostOptions();

    @Option(names = "--replication", paramLabel = "N", description = "Copies of each chunk (default: 3).")
    private String replication = "3";

    @Option(
            names = "--certificate-life",
            paramLabel = "TIME",
            description = "How long a certificate lasts; it renews itself after a third of that (default: 365d).")
    private @Nullable String certificateLife;

    @Option(names = "--encrypt", description = "Encrypt all that the servers store.")
    private boolean encrypt;

    @Override
    public Integer call() throws IOException {
        Path file = options.conf(true);
        Config blank = Config.blank(file);
        Path draft = Path.of(file + ".founding");
        if (Files.exists(draft) && !Files.exists(file)) {
            throw FsException.of(
                    Code.EEXIST,
                    "The last 'varve init' did not finish, and nothing was stored; delete %s, the meta server's folder that"
                            + " it names and %s, and run it again.",
                    draft,
                    blank.credential().resolveSibling(""));
        }
        for (Path earlier : List.of(file, blank.credential())) {
            if (Files.exists(earlier)) {
                throw FsException.of(
                        Code.EEXIST, "%s exists, so this host is set up already; nothing was changed.", earlier);
            }
        }
        Host host = options.host(file, EnumSet.allOf(Role.class), InitCommand::onlyAddress);
        if (!host.roles().contains(Role.META)) {
            throw FsException.of(Code.EINVAL, "A cluster's first host needs the role meta.");
        }
        Map<String, String> shared = shared(blank, host);
        host.check();
        host.requireNoDataButOf(Objects.requireNonNull(shared.get(Setting.CLUSTER_ID.key())));
        Services services = new Services(host);

        Path keys = blank.credential().resolveSibling("");
        Host.makeOpenFolder(keys);
        host.makeFolders();
        DurableFiles.replaceReadable(draft, ConfText.ofHost(host, shared, Map.of()));
        if (encrypt) {
            MetaServer.makeFirstKey(Config.load(draft));
        }
        List<JoinToken> tokens = found(host, Config.load(draft), keys);
        services.handOver(keys);
        DurableFiles.publish(draft, file);

        System.out.printf("%s is the first host of a new cluster; its configuration is %s.%n", host.name(), file);
        if (encrypt) {
            EncryptionText.printAdvice(Config.load(file));
        }
        services.start(options.starts());
        System.out.printf(
                "%nWithin %d minutes, run one of these on each further host ('varve admin invite' makes more):%n",
                JoinToken.DEFAULT_LIFE.toMinutes());
        tokens.forEach(token -> System.out.printf("  sudo varve join %s %s%n", host.listen(Role.META), token));
        return 0;
    }

    private Map<String, String> shared(Config blank, Host host) throws FsException {
        Map<String, String> shared = new HashMap<>();
        shared.put(Setting.CLUSTER_ID.key(), UUID.randomUUID().toString());
        shared.put(Setting.META_SERVERS.key(), host.listen(Role.META));
        blank.with(Setting.REPLICATION, replication);
        shared.put(Setting.REPLICATION.key(), replication);
        if (certificateLife != null) {
            blank.with(Setting.CERTIFICATE_LIFE, certificateLife);
            shared.put(Setting.CERTIFICATE_LIFE.key(), certificateLife);
        }
        return shared;
    }

    private static List<JoinToken> found(Host host, Config config, Path keys) throws IOException {
        CertificateAuthority authority = CertificateAuthority.create(keys, config.get(Setting.CLUSTER_ID));
        authority.issue(
                Terms.ofNode(
                                new SecureRandom().nextLong(),
                                host.name(),
                                host.address(),
                                config.get(Setting.CERTIFICATE_LIFE))
                        .withRoles(Role.certified(host.roles())),
                config.credential());
        List<JoinToken> tokens = Stream.generate(() -> JoinToken.random(false, authority.certificate()))
                .limit(INVITED_HOSTS)
                .toList();
        long expires = System.currentTimeMillis() + JoinToken.DEFAULT_LIFE.toMillis();
        MetaServer.found(
                config.section(host.section(Role.META)),
                tokens.stream()
                        .map(token -> Invitation.newBuilder()
                                .setDigest(JoinToken.digest(token.secret()))
                                .setExpiresMillis(expires)
                                .build())
                        .toList());
        // The CA's key is now in the metadata, which carries it to every meta server and into every backup.
        Files.delete(keys.resolve(CertificateAuthority.KEY_FILE));
        return tokens;
    }

    private static String onlyAddress() throws IOException {
        List<String> found = new ArrayList<>();
        for (NetworkInterface link : Collections.list(NetworkInterface.getNetworkInterfaces())) {
            for (InetAddress address : Collections.list(link.getInetAddresses())) {
                if (link.isUp() && address instanceof Inet4Address && !address.isLoopbackAddress()) {
                    found.add(InetAddresses.toAddrString(address));
                }
            }
        }
        if (found.size() != 1) {
            throw FsException.of(
                    Code.EINVAL,
                    "Say with --address how the other hosts reach this one; it has %s.",
                    found.isEmpty() ? "no IPv4 address" : String.join(" and ", found));
        }
        return found.get(0);
    }
}
