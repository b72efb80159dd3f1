package io.varve.meta.trust;

import com.google.protobuf.ByteString;
import io.varve.meta.leader.Group;
import io.varve.meta.leader.HostServer;
import io.varve.meta.state.TrustTable;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.KeyState;
import io.varve.meta.stored.Trust;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Takes a cluster whose certificates have no roles to feature level 2. It logs which identities the meta servers have shown,
 * after which no other can get their role, and gives handles a secret that chunk servers have never seen.
 */
public final class RoleUpgrade {
    private static final Duration PAUSE = Duration.ofSeconds(1);

    private final LeaderContext context;
    private final Group group;
    private final HostServer hostServer;
    private boolean asking;
    private long askedNanos;

    public RoleUpgrade(LeaderContext context, Group group, HostServer hostServer) {
        this.context = context;
        this.group = group;
        this.hostServer = hostServer;
        askedNanos = context.now() - PAUSE.toNanos();
    }

    /** No meta server may join meanwhile, or it would be left without its role. */
    public boolean isPending() {
        return context.state().level() >= FeatureLevel.SECOND
                && !context.state().trust.hasRoles();
    }

    public void tick() {
        if (!isPending() || asking || !context.hasPassed(PAUSE, askedNanos)) {
            return;
        }
        asking = true;
        askedNanos = context.now();
        List<CompletableFuture<Optional<X509Certificate>>> members = group.members().stream()
                .map(member -> hostServer.identify(member.getAddress()))
                .toList();
        CompletableFuture.allOf(members.toArray(CompletableFuture<?>[]::new))
                .whenCompleteAsync(
                        (all, failure) -> {
                            if (failure == null) {
                                log(members.stream()
                                        .flatMap(member -> member.join().stream())
                                        .map(Certificates::identity)
                                        .distinct()
                                        .toList());
                            } else {
                                asking = false;
                            }
                        },
                        context.locked());
    }

    private void log(List<Long> metaHosts) {
        TrustTable table = context.state().trust;
        KeyState.Builder keys = table.nextKeys()
                .addAllFirstMetaHosts(metaHosts)
                .setFirstHandlesExpireMillis(context.wallMillis().getAsLong() + Limits.HANDLE_LIFE.toMillis())
                .setCurrent(
                        AuthorityRotation.newSecrets(hostServer.environment().secureRandom())
                                .setTokenSecret(table.tokenSecret()));
        AuthorityRotation.retire(keys, ByteString.EMPTY, context.state());
        context.log()
                .submit(Command.newBuilder().setTrust(Trust.newBuilder().setKeys(keys)), outcome -> asking = false);
    }
}
