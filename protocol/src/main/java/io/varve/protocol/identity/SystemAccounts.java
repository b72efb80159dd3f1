package io.varve.protocol.identity;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;

/** Any node may name any user, so a host that ran tasks for root, or in the group "disk", would belong to every node. */
public final class SystemAccounts {
    private static final int FIRST_ORDINARY = 1000;
    private static final int USERS_GROUP = 100;
    private static final int NO_GROUP = 65534;

    private SystemAccounts() {}

    /** Refuses a system user, and takes the system's groups away from any other. */
    public static Caller exclude(Caller owner) throws FsException {
        // Compared with their sign, since the kernel takes the largest id to mean "stay root".
        if (owner.getUid() < FIRST_ORDINARY) {
            throw FsException.of(
                    Code.EPERM,
                    "This host runs no tasks for root or system users, such as %s; submit the job as an ordinary user, or"
                            + " set system-tasks = true.",
                    Integer.toUnsignedString(owner.getUid()));
        }
        return Caller.newBuilder()
                .setUid(owner.getUid())
                .setGid(isOrdinary(owner.getGid()) ? owner.getGid() : NO_GROUP)
                .addAllGroups(owner.getGroupsList().stream()
                        .filter(SystemAccounts::isOrdinary)
                        .toList())
                .build();
    }

    private static boolean isOrdinary(int group) {
        return group >= FIRST_ORDINARY || group == USERS_GROUP;
    }
}
