package io.varve.fuse.cache;

import com.google.common.collect.ConcurrentHashMultiset;
import com.google.common.collect.Multiset;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.client.session.OuterCache;
import io.varve.fuse.cache.TimeoutGrants.Kind;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the kernel's names, attributes, ACLs and pages true. Every answer that it could keep passes through here. */
public final class KernelCache implements OuterCache {
    private static final Logger LOG = LoggerFactory.getLogger(KernelCache.class);
    private static final CompletableFuture<Void> DONE = CompletableFuture.completedFuture(null);
    private static final Duration SWEEP_PERIOD = Duration.ofMillis(20);
    /** Mappings and sendfile(2) ask for nothing, so an open file is looked at this often while it has no lease. */
    private static final Duration FOLLOW_PERIOD = Duration.ofMillis(200);

    private final Map<Long, CachedInode> inodes = new ConcurrentHashMap<>();
    /** Those whose ACL, or lack of one, the kernel may have cached. */
    private final Set<Long> withAcl = ConcurrentHashMap.newKeySet();

    /** Directories whose attributes get no timeout for now. */
    private final Multiset<Long> withheld = ConcurrentHashMultiset.create();

    private final TimeoutGrants grants = new TimeoutGrants();
    private final AtomicBoolean sweeping = new AtomicBoolean();
    private final ScheduledExecutorService timer = Threads.timer("varve-kernel-cache");
    private final Executor followers = Threads.pool("varve-follow", 4);
    /**
     * A drop waits for its file's reads, so files whose data is out of reach must not use up the threads. The kernel's
     * limit on requests bounds how many can be waiting.
     */
    private final Executor updaters = Executors.newCachedThreadPool(Threads.named("varve-pages"));

    private volatile PageUpdates.@Nullable Shared shared;
    private volatile BooleanSupplier holdsLeases = () -> true;

    /** For a driver that lets the kernel cache. Until then there is nothing to keep true. */
    public void useWith(Kernel kernel) {
        shared = new PageUpdates.Shared(kernel, updaters);
    }

    private boolean isInUse() {
        return shared != null;
    }

    /** Leases can also run out unannounced, while the leader is out of reach. */
    public void watchLeases(BooleanSupplier held) {
        holdsLeases = held;
    }

    /** For the answer to GETATTR. The kernel sends one for a directory before it uses a name in it. */
    public Timeouts attributes(KernelThread caller, Stat stat) throws FsException {
        grants.awaitOpen(caller, stat.inode());
        CachedInode known = inodes.get(stat.inode());
        catchUp(known, caller, stat);
        return grant(known, caller, Kind.ATTRIBUTES, 0, stat, true);
    }

    /** As {@link #attributes}, for a caller that goes on with the kernel's own size and not with that of the answer. */
    public Timeouts attributesOfOpenFile(KernelThread caller, Stat stat, boolean readsPages) throws FsException {
        CachedInode known = inodes.get(stat.inode());
        if (known == null || known.pages == null) {
            return attributes(caller, stat);
        }
        if (known.pages.tryReportingTruncation(caller, stat, readsPages)) {
            known.kernelMayTake(stat);
            followLater(known);
            return Timeouts.NONE;
        }
        catchUp(known, caller, stat);
        known.pages.lowerSize(caller);
        return grant(known, caller, Kind.ATTRIBUTES, 0, stat, true);
    }

    /**
     * For an answer that gives the kernel an entry, which it will {@link #forget(long, long)} some day.
     *
     * @param made the name is new. The kernel takes such an answer however late it comes, so it needs {@link
     *     #sizeForLateAnswer}
     */
    public Timeouts entry(KernelThread caller, long directory, Stat stat, boolean made) throws FsException {
        CachedInode before = inodes.get(stat.inode());
        boolean isNew = before == null || !before.isLookedUp();
        CachedInode known = use(stat, 1, 0);
        try {
            catchUp(known, caller, stat);
        } catch (FsException e) {
            forget(stat.inode(), 1);
            throw e;
        }
        // No timeout for the attributes of an inode that the kernel does not have yet: they could not be expired.
        return grant(known, caller, Kind.ENTRY, directory, stat, !isNew && !made);
    }

    /** As {@link #entry} for one of a listing, which cannot wait. Null if the entry must go without attributes. */
    public @Nullable Timeouts listed(KernelThread caller, long directory, Stat stat) {
        CachedInode known = use(stat, 1, 0);
        if (known.pages != null && !known.pages.startCatchingUp(caller, stat).isDone()) {
            forget(stat.inode(), 1);
            return null;
        }
        return grant(known, caller, Kind.LISTING, directory, stat, true);
    }

    /**
     * For the answer to a SETATTR. The kernel takes it however late it comes, so it gets no timeout.
     *
     * @return the size that the answer must give
     */
    public long changed(KernelThread caller, Stat stat, boolean truncated) throws FsException {
        CachedInode known = inodes.get(stat.inode());
        if (known != null) {
            known.kernelTakes(stat);
        }
        if (known == null || known.pages == null) {
            return stat.size();
        }
        if (truncated) {
            known.pages.truncated(caller, stat);
            return stat.size();
        }
        known.pages.catchUp(caller, stat);
        return known.pages.sizeForLateAnswer(caller);
    }

    /** The size to give in the answer that makes a name, after {@link #entry}. No program sees it. */
    public long sizeForLateAnswer(KernelThread caller, Stat stat) {
        return stat.isRegular() ? pages(stat.inode()).sizeForLateAnswer(caller) : stat.size();
    }

    /** Must come before the answer to a call that has taken a name from this inode, if from any. */
    public void unlinked(KernelThread caller, @Nullable Stat victim) throws FsException {
        CachedInode known = victim == null ? null : inodes.get(victim.inode());
        if (known != null && known.pages != null) {
            known.pages.beforeAnsweringChange(caller);
        }
    }

    /** Must come before the kernel is told an inode's ACL, or that it has none. */
    public void beforeGivingAcl(long inode, FilePages.Source source) throws FsException {
        withAcl.add(inode);
        if (source.stat().lease() == Stat.NO_LEASE) {
            // No recall will come. An expiry while the kernel waits for the answer makes it not keep that.
            Waits.await(expire(inode));
        }
    }

    /** Whether the kernel is sure to have this mode and owner. It keeps older ones when it ignores an answer. */
    public boolean kernelHasPermissionsOf(Stat stat) {
        CachedInode known = inodes.get(stat.inode());
        return known != null && known.hasPermissionsOf(stat);
    }

    /** Until the future completes, the kernel asks for the directory's attributes each time that a path leads through it. */
    public void withholdTimeouts(long directory, CompletableFuture<?> until) {
        withheld.add(directory);
        until.whenComplete((done, failure) -> withheld.remove(directory));
        kernel().expireAttributes(directory);
    }

    public void renamed(long from, long to) {
        if (from != to && grants.renamed(from, to)) {
            kernel().expireAttributes(to);
        }
    }

    /** {@link #closed} must follow, unless this fails. */
    public void opened(KernelThread caller, Stat atOpen, FilePages.Source source, Access access) throws FsException {
        CachedInode known = use(atOpen, 0, 1);
        FilePages pages = Objects.requireNonNull(known.pages);
        known.source = source;
        pages.opened(caller, access);
        try {
            // A recall that came before the file counted as open has started no following.
            Stat now = atOpen.lease() == Stat.NO_LEASE ? atOpen : source.stat();
            catchUp(known, caller, now);
        } catch (FsException e) {
            closed(atOpen.inode(), access);
            throw e;
        }
    }

    public void closed(long inode, Access access) {
        pages(inode).closed(access);
        release(inode, 0, 1);
    }

    /** Of a regular file that the kernel is using. */
    public FilePages pages(long inode) {
        return Objects.requireNonNull(Objects.requireNonNull(inodes.get(inode)).pages);
    }

    public boolean mayHaveDirtyPages(long inode) {
        CachedInode known = inodes.get(inode);
        return known != null && known.pages != null && known.pages.mayHaveDirtyPages();
    }

    /** The kernel has given back so many entries. */
    public void forget(long inode, long lookups) {
        release(inode, lookups, 0);
    }

    /** The pages may hold what the file does not, as after a lost write. Never blocks. */
    public void stale(long inode) {
        CachedInode known = inodes.get(inode);
        if (known != null && known.pages != null) {
            known.pages.mistrust();
            followLater(known);
        }
    }

    @Override
    public CompletableFuture<Void> forget(List<Long> recalled) {
        if (!isInUse()) {
            return DONE;
        }
        recalled.forEach(grants::revokeNames);
        return expireAll(recalled);
    }

    @Override
    public CompletableFuture<Void> forgetAll() {
        if (!isInUse()) {
            return DONE;
        }
        Set<Long> affected = grants.revokeAll();
        affected.addAll(withAcl);
        // Nothing waits for this: the leases have gone already.
        expireAll(affected);
        return DONE;
    }

    private CompletableFuture<Void> expireAll(Collection<Long> affected) {
        return CompletableFuture.allOf(affected.stream().map(this::expire).toArray(CompletableFuture<?>[]::new))
                .exceptionally(failure -> {
                    LOG.warn("Could not update the kernel's cache: {}", failure.getMessage());
                    return null;
                });
    }

    private CompletableFuture<Void> expire(long inode) {
        withAcl.remove(inode);
        CachedInode known = inodes.get(inode);
        Supplier<CompletableFuture<Void>> atOnce = () -> {
            if (kernel().expireAttributes(inode)) {
                return DONE;
            }
            TimeoutGrants.Revoked revoked = grants.revokeAttributes(inode);
            revoked.closed().forEach(kernel()::expireAttributes);
            return revoked.harmless();
        };
        if (known == null || known.pages == null) {
            return atOnce.get();
        }
        followLater(known);
        return known.pages.expire(atOnce);
    }

    private void catchUp(@Nullable CachedInode known, KernelThread caller, Stat stat) throws FsException {
        if (known != null && known.pages != null) {
            followIfUnleased(known, stat);
            known.pages.catchUp(caller, stat);
        }
    }

    private Timeouts grant(
            @Nullable CachedInode known, KernelThread caller, Kind kind, long directory, Stat stat, boolean mayKeep) {
        if (known != null) {
            known.kernelMayTake(stat);
        }
        boolean keeps = mayKeep && !grants.isClosed(stat.inode()) && !withheld.contains(stat.inode());
        if (known != null && known.pages != null) {
            keeps = known.pages.reporting(
                    caller, stat, keeps && !stat.attributesTimeLeft().isZero());
        }
        Timeouts timeouts = grants.grant(caller, kind, directory, stat, keeps);
        if (!timeouts.equals(Timeouts.NONE)) {
            sweepLater();
        }
        return timeouts;
    }

    private void sweepLater() {
        if (!sweeping.get() && !sweeping.getAndSet(true)) {
            timer.schedule(this::sweep, SWEEP_PERIOD.toMillis(), TimeUnit.MILLISECONDS);
        }
    }

    private void sweep() {
        sweeping.set(false);
        if (!holdsLeases.getAsBoolean()) {
            forgetAll();
        }
        if (grants.sweep()) {
            sweepLater();
        }
    }

    private void followIfUnleased(CachedInode known, Stat stat) {
        // A file without a name never gets a lease, and is nearly always one host's scratch file.
        if (stat.lease() == Stat.NO_LEASE && stat.attributes().getLinks() > 0) {
            followLater(known);
        }
    }

    private void followLater(CachedInode known) {
        if (known.isOpen() && !known.followed.getAndSet(true)) {
            timer.schedule(
                    () -> followers.execute(() -> follow(known)), FOLLOW_PERIOD.toMillis(), TimeUnit.MILLISECONDS);
        }
    }

    private void follow(CachedInode known) {
        known.followed.set(false);
        FilePages.Source source = known.source;
        if (!known.isOpen() || source == null || known.pages == null) {
            return;
        }
        try {
            Stat now = source.stat();
            known.pages.startCatchingUp(null, now);
            followIfUnleased(known, now);
        } catch (FsException e) {
            LOG.debug("Could not look at an open file: {}", e.getMessage());
            if (e.code() != Code.ESTALE && e.code() != Code.EBADF) {
                followLater(known);
            }
        }
    }

    private CachedInode use(Stat stat, long lookups, int opens) {
        return inodes.compute(stat.inode(), (inode, old) -> {
            CachedInode known = old != null ? old : new CachedInode(Objects.requireNonNull(shared), stat);
            known.count(lookups, opens);
            return known;
        });
    }

    private void release(long inode, long lookups, int opens) {
        inodes.computeIfPresent(inode, (key, known) -> {
            if (known.count(-lookups, -opens)) {
                return known;
            }
            withAcl.remove(inode);
            return null;
        });
    }

    private Kernel kernel() {
        return Objects.requireNonNull(shared).kernel();
    }
}
