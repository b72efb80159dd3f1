package io.varve.fuse.core;

import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFs;
import io.varve.protocol.identity.Capability;
import io.varve.protocol.wire.Caller;
import java.time.Duration;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** One call from the kernel, from its arrival until just before its answer. It belongs to the thread that serves it. */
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
     * The file system as the calling user, for what the kernel has checked. Root is not looked up in /proc for that: it
     * would slow every call, and the kernel has already refused what root lacks a capability for.
     */
    public VarveFs fs() {
        return fs;
    }

    /** For what only the server checks: as {@link #fs}, but root too has only its real capabilities. */
    public VarveFs exactFs() {
        return client.as(this::caller);
    }

    /** As {@link #exactFs}, and with look-ups and opens that bypass the cache. */
    public VarveFs checkedFs() {
        return exactFs().checked();
    }

    /**
     * For an open. The kernel honours a user namespace's capabilities on its users' files, and Varve does not, so such a
     * caller is always checked again.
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

    private boolean isByRoot() {
        return uid == 0;
    }

    /** Ends the watch, so that no interrupt reaches the thread's next call. */
    @Override
    public void close() {
        shield();
        calls.ended(this);
    }

    /** From now on the call runs to its end, whatever becomes of the caller. */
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

    /** Of a caller in another PID namespace, all that is known is that some signal came. */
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
            // Under another uid the kernel calls with borrowed credentials, as overlayfs does, and /proc does not show
            // those.
            if (status != null && status.fsUid() == uid) {
                hasForeignCapabilities = status.capabilities() != 0 && !UserNamespace.includes(pid);
                Capability.give(found, hasForeignCapabilities ? 0 : status.capabilities());
            }
            caller = found.build();
        }
        return caller;
    }
}
