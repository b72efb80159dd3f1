package io.varve.fuse.core;

import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFs;
import io.varve.protocol.identity.Capability;
import io.varve.protocol.wire.Caller;
import java.time.Duration;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One request from the kernel, from its arrival until just before its reply. It is used only by the thread that serves
 * it.
 */
public final class Call implements AutoCloseable {
    private static final long PATIENCE_WITH_UNSEEN_CALLER_NANOS =
            Duration.ofSeconds(3).toNanos();

    private final Calls calls;
    private final int uid;
    private final int gid;
    private final int pid;
    private final BooleanSupplier signalled;
    private final VarveClient client;
    private final VarveFs fs;
    private final Thread thread = Thread.currentThread();
    private final long startedNanos = System.nanoTime();
    private @Nullable Caller caller;
    private boolean hasForeignCapabilities;
    private boolean interruptible = true;

    Call(Calls calls, VarveClient client, int uid, int gid, int pid, BooleanSupplier signalled) {
        this.calls = calls;
        this.uid = uid;
        this.gid = gid;
        this.pid = pid;
        this.signalled = signalled;
        this.client = client;
        fs = client.as(() -> isByRoot() ? Caller.newBuilder().setGid(gid).build() : caller());
    }

    /**
     * The file system as the calling user, for operations whose permissions the kernel has checked. For root it skips
     * the slow lookup of capabilities in /proc, since the kernel has already refused what root lacks a capability for.
     */
    public VarveFs fs() {
        return fs;
    }

    /**
     * For operations that only the server checks. As {@link #fs}, but even root gets only the capabilities that it
     * really has.
     */
    public VarveFs exactFs() {
        return client.as(this::caller);
    }

    /** As {@link #exactFs}, and lookups and opens bypass the cache, so that the server checks them. */
    public VarveFs checkedFs() {
        return exactFs().checked();
    }

    /**
     * The file system for an open. The kernel honours capabilities in other user namespaces and Varve does not, so a
     * caller with such capabilities is always checked again by the server.
     */
    public VarveFs fsToOpen(boolean kernelHasChecked) {
        if (kernelHasChecked && isByRoot()) {
            return fs;
        }
        return has(Capability.DAC_OVERRIDE) || (kernelHasChecked && !hasForeignCapabilities) ? fs : checkedFs();
    }

    public boolean has(Capability capability) {
        return capability.isHeldBy(caller());
    }

    /** The kernel names only the calling thread. */
    int process() {
        return calls.processOf(pid);
    }

    private boolean isByRoot() {
        return uid == 0;
    }

    /** Stops watching the caller, so that no interrupt can reach this thread's next call. */
    @Override
    public void close() {
        shield();
        calls.ended(this);
    }

    /** Makes the call uninterruptible: it runs to its end even if the caller is killed. */
    public synchronized void shield() {
        interruptible = false;
        Thread.interrupted();
    }

    /** Whether the kernel has reported a signal, fatal or not. */
    boolean isSignalled() {
        return signalled.getAsBoolean();
    }

    long ageNanos() {
        return System.nanoTime() - startedNanos;
    }

    void interruptIfCallerIsDying() {
        ProcessStatus status = ProcessStatus.of(pid);
        synchronized (this) {
            if (interruptible && (status != null ? status.beingKilled() : unseenCallerMayBeDying())) {
                thread.interrupt();
            }
        }
    }

    /**
     * A caller in another PID namespace is not in /proc, so it is assumed to be dying if it has had any signal and the
     * call is slow.
     */
    private boolean unseenCallerMayBeDying() {
        return ageNanos() > PATIENCE_WITH_UNSEEN_CALLER_NANOS && isSignalled();
    }

    private Caller caller() {
        if (caller == null) {
            ProcessStatus status = ProcessStatus.of(pid);
            Caller.Builder found = Caller.newBuilder()
                    .setUid(uid)
                    .setGid(gid)
                    .addAllGroups(status == null ? List.of() : status.groups());
            // If the uids differ, the kernel is calling with overridden credentials, as overlayfs does, which /proc
            // does not show.
            if (status != null && status.fsUid() == uid) {
                hasForeignCapabilities = status.capabilities() != 0 && !UserNamespace.includes(pid);
                Capability.give(found, hasForeignCapabilities ? 0 : status.capabilities());
            }
            caller = found.build();
        }
        return caller;
    }
}
