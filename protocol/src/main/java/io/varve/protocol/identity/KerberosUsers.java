package io.varve.protocol.identity;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.PrincipalRule;
import io.varve.protocol.config.ProxyRule;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.KerberosLogin;
import java.time.Duration;
import java.util.List;

/**
 * Turns principals into this machine's accounts, by {@code kerberos-users} and {@code proxy-users}. Neither a star nor a
 * group ever stands for root or a system account.
 */
public final class KerberosUsers {
    public static final int MAX_NAME_CHARACTERS = 256;

    /** Short, since the JDK does not tell a server when a ticket ends. */
    public static final Duration PASS_LIFE = Duration.ofHours(1);

    private final List<PrincipalRule> principals;
    private final List<ProxyRule> proxies;

    private record Account(String name, Caller user) {
        boolean isSystem() {
            return SystemAccounts.includes(user.getUid());
        }
    }

    public KerberosUsers(Config config) throws FsException {
        principals = config.get(Setting.KERBEROS_USERS);
        proxies = config.get(Setting.PROXY_USERS);
    }

    /** Fails with EPERM unless the rules allow it. */
    public KerberosLogin.Builder login(String principal, String onBehalfOf) throws FsException {
        Account holder = holder(principal);
        Account user = onBehalfOf.isEmpty() ? holder : proxied(holder, onBehalfOf);
        return KerberosLogin.newBuilder()
                .setPrincipal(principal)
                .setHolder(holder.name())
                .setUserName(user.name())
                .setUser(user.user());
    }

    private Account holder(String principal) throws FsException {
        PrincipalRule rule = principals.stream()
                .filter(each -> each.matches(principal))
                .findFirst()
                .orElseThrow(() -> FsException.of(
                        Code.EPERM, "No rule of the server's kerberos-users is for %s.", Quoting.of(principal)));
        String named = rule.user();
        Account account = account(named != null ? named : KerberosAcceptor.serviceOf(principal));
        if (named == null && account.isSystem()) {
            throw FsException.of(
                    Code.EPERM,
                    "%s is a system account, so kerberos-users must name it without a star.",
                    account.name());
        }
        return account;
    }

    private Account proxied(Account holder, String name) throws FsException {
        List<String> targets = proxies.stream()
                .filter(rule -> rule.proxy().equals(holder.name()))
                .flatMap(rule -> rule.targets().stream())
                .toList();
        if (name.equals(holder.name())) {
            return holder;
        } else if (!targets.isEmpty()) {
            Account user = account(name);
            if (targets.stream().anyMatch(target -> covers(target, user))) {
                return user;
            }
        }
        throw FsException.of(
                Code.EPERM, "The server's proxy-users does not let %s act as %s.", holder.name(), Quoting.of(name));
    }

    private static boolean covers(String target, Account account) {
        if (target.startsWith("@")) {
            String[] group = Accounts.lookUp("group", target.substring(1));
            return !account.isSystem()
                    && group.length > 2
                    && account.user().getGroupsList().contains(Integer.parseUnsignedInt(group[2]));
        }
        return target.equals("*") ? !account.isSystem() : target.equals(account.name());
    }

    /** The name must have a letter, or getent would take it for a uid. */
    private static Account account(String name) throws FsException {
        String[] fields = name.length() <= MAX_NAME_CHARACTERS && name.matches("(?=.*\\p{L})[\\p{L}\\p{N}._$@-]+")
                ? Accounts.lookUp("passwd", name)
                : new String[0];
        if (fields.length < 4) {
            throw FsException.of(Code.EPERM, "The server has no account called %s.", Quoting.of(name));
        }
        int uid = Integer.parseUnsignedInt(fields[2]);
        return new Account(
                fields[0],
                Caller.newBuilder()
                        .setUid(uid)
                        .setGid(Integer.parseUnsignedInt(fields[3]))
                        .addAllGroups(Accounts.groupsOf(fields))
                        .build());
    }
}
