package io.varve.client.model;

import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Policy;
import java.time.Duration;

/**
 * An inode's attributes, with this client's unsaved writes counted in.
 *
 * <p>A caching client also says how long a cache outside it, the kernel's, may keep them and the name that led to them.
 * Other clients' changes wait for that time to pass.
 *
 * @param lease numbers the read lease that they were seen under. Between two with the same number, other than
 *     {@link #NO_LEASE}, no other client has changed the inode
 */
public record Stat(Attributes attributes, long attributesUntilNanos, long nameUntilNanos, long lease) {
    public static final long NO_LEASE = 0;

    public Stat(Attributes attributes, long attributesUntilNanos, long nameUntilNanos) {
        this(attributes, attributesUntilNanos, nameUntilNanos, NO_LEASE);
    }

    public Handle handle() {
        return attributes.getHandle();
    }

    public long inode() {
        return attributes.getHandle().getInode();
    }

    public long size() {
        return attributes.getSize();
    }

    public boolean isDirectory() {
        return Modes.isDirectory(attributes.getMode());
    }

    public boolean isRegular() {
        return Modes.isRegular(attributes.getMode());
    }

    public boolean isSymlink() {
        return Modes.isSymlink(attributes.getMode());
    }

    /** Ask just before replying to the kernel. */
    public Duration attributesTimeLeft() {
        return timeLeft(attributesUntilNanos);
    }

    public Duration nameTimeLeft() {
        return timeLeft(nameUntilNanos);
    }

    private static Duration timeLeft(long untilNanos) {
        return Duration.ofNanos(Math.max(0, untilNanos - System.nanoTime()));
    }

    /** Its policy's erasure coding as HDFS shows one, but without a size of cell, since a part is one piece. */
    public String hdfsLayout() {
        Policy policy = attributes.getPolicy();
        if (Policies.isCoded(policy)) {
            return "RS-" + policy.getDataParts() + "-" + policy.getParityParts();
        }
        return isDirectory() ? "" : "Replicated";
    }
}
