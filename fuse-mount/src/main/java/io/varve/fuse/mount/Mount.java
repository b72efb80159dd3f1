package io.varve.fuse.mount;

import com.codahale.metrics.MetricRegistry;
import io.varve.client.api.ClientOptions;
import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.client.session.Deferral;
import io.varve.fuse.cache.KernelCache;
import io.varve.fuse.core.Core;
import io.varve.fuse.core.Driver;
import io.varve.fuse.lowlevel.LowLevelDriver;
import io.varve.fuse.path.JnrFuseDriver;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Daemon;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.os.MountInfo;
import io.varve.protocol.rpc.KerberosPass;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A cluster mounted on a directory. The process that serves a mount must never access it, or it could deadlock. */
public final class Mount implements Daemon {
    private static final Logger LOG = LoggerFactory.getLogger(Mount.class);
    private static final Path DEVICE = Path.of("/dev/fuse");

    private final MountPoint point;
    private final VarveClient client;
    private final Core core;
    private final MetricsLog metrics;
    private final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private @Nullable MountInfo own;
    private CompletableFuture<Void> disconnected = new CompletableFuture<>();

    private Mount(MountPoint point, VarveClient client, Core core) {
        this.point = point;
        this.client = client;
        this.core = core;
        metrics = new MetricsLog(client.metrics());
    }

    /**
     * Returns once the mount is in place. It stops when it is unmounted.
     *
     * @param options as after {@code mount -o}; may be empty
     */
    public static Daemon start(Config config, Path mountPoint, String options) throws FsException {
        MountOptions wanted = MountOptions.parse(options);
        boolean byRoot = LocalUsers.self().getUid() == 0;
        boolean byTicket = KerberosPass.isNeeded(config);
        if (byTicket && wanted.allowOther()) {
            throw FsException.of(
                    Code.EPERM,
                    "With allow_other, every user here would act as your Kerberos ticket's; join this machine to share a mount.");
        }
        requireDevice();
        Driver driver = driver(wanted.driver());
        if (wanted.nfs() && !(driver instanceof LowLevelDriver)) {
            throw FsException.of(Code.EINVAL, "The option nfs needs the driver libfuse3.");
        }
        if (!byRoot) {
            Fusermount.require(driver.fusermount(), wanted.allowOther());
        }
        MountPoint point = MountPoint.of(mountPoint);
        point.prepare(byRoot);

        KernelCache cache = new KernelCache();
        VarveClient client = connect(config, wanted, cache);
        cache.watchLeases(client::holdsLeases);
        Mount mount;
        try {
            if (wanted.writeback()) {
                client.requireDelegations("The option writeback");
            }
            if (wanted.nfs()) {
                client.requireDelegations("The option nfs");
            }
            mount = new Mount(point, client, Core.of(client, root(client, wanted.subdir()), cache, wanted.nfs()));
        } catch (FsException e) {
            client.close();
            throw e;
        }
        try {
            // Check again, since something else may have been mounted here while the client connected.
            point.prepare(byRoot);
            mount.serve(driver, wanted.forLibfuse(config.file(), byRoot && !byTicket));
        } catch (FsException e) {
            mount.stop(e);
            throw e;
        }
        return mount;
    }

    /** Unmounts whatever Varve mounts are there, whether live, frozen or dead. Anything else is left alone. */
    public static void clear(Path mountPoint) throws FsException {
        MountPoint point = MountPoint.of(mountPoint);
        for (MountInfo top = point.mounted(); top != null && top.isVarve(); top = point.mounted()) {
            point.detach();
        }
    }

    @Override
    public CompletableFuture<Void> stopped() {
        return stopped;
    }

    @Override
    public MetricRegistry metrics() {
        return client.metrics();
    }

    @Override
    public Optional<String> trouble() {
        return client.holdsLeases()
                ? Optional.empty()
                : Optional.of("It is not in touch with the leading meta server.");
    }

    /** Unmounts and flushes buffered writes. A program that is still using the mount gets EIO from then on. */
    @Override
    public void close() throws FsException {
        stop(null);
        try {
            Waits.await(stopped);
        } catch (FsException e) {
            // A copy, since the caller may be throwing this very one, which cannot suppress itself.
            throw new FsException(e.failure());
        }
    }

    private synchronized void serve(Driver driver, String options) throws FsException {
        disconnected = driver.mount(core, point.path(), options);
        disconnected.whenCompleteAsync(
                (done, failure) -> stop(failure),
                stopping -> Threads.named("varve-unmount").newThread(stopping).start());
        own = point.mounted();
        if (own != null) {
            raiseReadAhead(own.device());
            ConnectionGuard.start(own.device());
        }
        LOG.info("Mounted {} with {}", point.path(), options);
    }

    private synchronized void stop(@Nullable Throwable cause) {
        if (stopped.isDone()) {
            return;
        }
        try (client;
                metrics) {
            try {
                unmount();
            } finally {
                core.stop();
            }
        } catch (FsException | RuntimeException | Error e) {
            stopped.completeExceptionally(e);
        }
        if (cause != null) {
            stopped.completeExceptionally(FsException.from(cause));
        }
        stopped.complete(null);
    }

    /**
     * Unmounts only our own mount. Once the kernel has disconnected, its device number can be reused by a live mount of
     * another process.
     */
    private void unmount() throws FsException {
        if (own != null && point.isUppermost(own) && (!disconnected.isDone() || point.isDead())) {
            point.detach();
        }
    }

    private static void requireDevice() throws FsException {
        if (!Files.exists(DEVICE)) {
            throw FsException.of(
                    Code.ENOENT, "%s is missing; run 'modprobe fuse', or give this container the device.", DEVICE);
        }
        if (!Files.isReadable(DEVICE) || !Files.isWritable(DEVICE)) {
            throw FsException.of(Code.EACCES, "You may not use %s; its mode is normally 666.", DEVICE);
        }
    }

    private static Driver driver(MountOptions.@Nullable DriverName wanted) throws FsException {
        Driver driver = wanted == MountOptions.DriverName.JNR_FUSE ? null : LowLevelDriver.load();
        if (driver == null && wanted != MountOptions.DriverName.LIBFUSE3) {
            driver = JnrFuseDriver.load();
        }
        if (driver != null) {
            return driver;
        }
        throw wanted == MountOptions.DriverName.JNR_FUSE
                ? FsException.of(Code.ENOENT, "The jnr-fuse driver needs libfuse 2; install the package libfuse2.")
                : FsException.of(Code.ENOENT, "libfuse 3 is missing; install the package fuse3.");
    }

    private static VarveClient connect(Config config, MountOptions wanted, KernelCache cache) throws FsException {
        Duration wait = wanted.clusterWait();
        ClientOptions options = new ClientOptions(
                wait == null ? ClientOptions.DEFAULT.connectLimit() : wait,
                true,
                cache::stale,
                cache,
                wanted.writeback() ? Deferral.WRITEBACK : Deferral.NEW_FILES);
        if (wait == null) {
            return VarveClient.connect(config, options);
        }
        String setting = wait.toMillisPart() == 0 ? wait.toSeconds() + "s" : wait.toMillis() + "ms";
        return VarveClient.connect(config.with(Setting.CLUSTER_WAIT, setting), options);
    }

    private static Handle root(VarveClient client, ClusterPath subdir) throws FsException {
        Stat root = client.files().stat(subdir);
        if (!root.isDirectory()) {
            throw FsException.of(Code.ENOTDIR, "%s cannot be mounted, as it is not a directory.", subdir);
        }
        return root.handle();
    }

    /**
     * Raises the kernel's read-ahead from 128 KiB, which only root may do, so that several reads are in flight and use
     * all cores.
     */
    private static void raiseReadAhead(String device) {
        try {
            Files.writeString(
                    Path.of("/sys/class/bdi", device, "read_ahead_kb"),
                    Integer.toString(4 * LowLevelDriver.MAX_IO_BYTES / 1024),
                    StandardOpenOption.WRITE);
        } catch (IOException e) {
            LOG.debug("The kernel's read-ahead stays as it is: {}", e.toString());
        }
    }
}
