package io.varve.meta.trust;

import com.google.common.collect.Sets;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Enrolment;
import io.varve.protocol.wire.Invitation;
import io.varve.protocol.wire.MetaServerStatus;
import java.time.Duration;
import java.util.List;
import java.util.Set;

/** What an invitation may grant, and which roles a joining host gets from it. */
final class Invitations {
    private static final Duration LONGEST = Duration.ofDays(7);
    private static final int USUAL_META_SERVERS = 3;

    private Invitations() {}

    static void check(MetaState state, Invitation wanted) throws FsException {
        if (wanted.getExpiresMillis() <= 0 || wanted.getExpiresMillis() > LONGEST.toMillis()) {
            throw FsException.of(Code.EINVAL, "A token is valid for some time, and at most %d days.", LONGEST.toDays());
        }
        if (wanted.hasRoles() || wanted.hasConfinement()) {
            Registrar.requireRoles(state, "An invitation with limits");
            if (wanted.hasUser()) {
                throw FsException.of(
                        Code.EINVAL, "Roles, a subtree and squashing are for hosts, not for a user's machine.");
            }
        }
        if (wanted.hasConfinement()) {
            if (wanted.getRoles() != 0) {
                throw confinedServer();
            }
            Inode top = state.inodes.find(wanted.getConfinement().getDirectory());
            if (top == null || !Modes.isDirectory(top.getMode()) || top.getLinks() == 0) {
                throw FsException.of(Code.ENOTDIR, "A host's subtree must be a directory, and not one in a snapshot.");
            }
        }
    }

    /** Unless the invitation says otherwise, a host may run a meta server only while the cluster is short of them. */
    static Set<HostRole> roles(Invitation invitation, Enrolment request, List<MetaServerStatus> members)
            throws FsException {
        // One that is asked for by name may stand in for one that is down.
        long metaServers = members.stream()
                .filter(member -> member.getUp() || !request.hasRoles())
                .count();
        boolean limited = invitation.hasRoles() || invitation.hasConfinement();
        Set<HostRole> allowed = limited
                ? HostRole.ofMask(invitation.getRoles())
                : Sets.filter(HostRole.ALL, role -> role != HostRole.META || metaServers < USUAL_META_SERVERS);
        if (!request.hasRoles()) {
            return limited ? allowed : Sets.difference(allowed, Set.of(HostRole.WEB));
        }
        Set<HostRole> wanted = HostRole.ofMask(request.getRoles());
        if (!allowed.containsAll(wanted)) {
            throw FsException.of(
                    Code.EACCES,
                    "That token allows the roles %s; 'varve admin invite --roles %s' makes one that allows these.",
                    HostRole.spell(allowed),
                    HostRole.spell(wanted));
        }
        return wanted;
    }

    static FsException confinedServer() {
        return FsException.of(Code.EINVAL, "A confined host can only mount, since a server handles everyone's files.");
    }
}
