package io.varve.protocol.identity;

import io.varve.protocol.wire.Caller;

/** The Linux capabilities that affect files, with their numbers from linux/capability.h. */
public enum Capability {
    CHOWN(0),
    DAC_OVERRIDE(1),
    DAC_READ_SEARCH(2),
    FOWNER(3),
    FSETID(4),
    /** For the xattrs in trusted. and security. */
    SYS_ADMIN(21),
    MKNOD(27),
    /** For the xattr security.capability. */
    SETFCAP(31);

    private final long bit;

    Capability(int number) {
        bit = 1L << number;
    }

    public long bit() {
        return bit;
    }

    public boolean isHeldBy(Caller caller) {
        return caller.hasCapabilities() ? (caller.getCapabilities() & bit) != 0 : caller.getUid() == 0;
    }

    /** Sets the caller's capabilities, unless they equal the default for its uid: all for root, and none for others. */
    public static Caller.Builder give(Caller.Builder caller, long effective) {
        long all = 0;
        for (Capability each : values()) {
            all |= each.bit;
        }
        long held = effective & all;
        return held == (caller.getUid() == 0 ? all : 0) ? caller.clearCapabilities() : caller.setCapabilities(held);
    }
}
