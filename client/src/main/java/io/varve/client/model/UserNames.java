package io.varve.client.model;

import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Accounts;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import java.util.List;
import java.util.OptionalInt;

/** The names of users and groups, from this machine's databases; a number stands for itself where there is no name. */
public final class UserNames {
    private static final int NO_GROUP = 65534;

    private UserNames() {}

    public static String user(int uid) {
        return name("passwd", uid);
    }

    public static String group(int gid) {
        return name("group", gid);
    }

    /** Empty unless it is a user's name or a number. */
    public static OptionalInt uid(String user) {
        return number("passwd", user);
    }

    /** Empty unless it is a group's name or a number. */
    public static OptionalInt gid(String group) {
        return number("group", group);
    }

    /** The user's own group and then the others; empty for a user who has no name. */
    public static List<Integer> groupsOf(int uid) {
        return Accounts.groupsOf(uid);
    }

    /** The user with their groups, for a process that may act for others. */
    public static Caller caller(String user) throws FsException {
        int uid = uid(user)
                .orElseThrow(() -> FsException.of(
                        Code.EINVAL, "This machine has no user called '%s'; add one, or give a number.", user));
        if (uid == LocalUsers.self().getUid()) {
            return LocalUsers.self();
        }
        List<Integer> groups = groupsOf(uid);
        return Caller.newBuilder()
                .setUid(uid)
                .setGid(groups.isEmpty() ? NO_GROUP : groups.get(0))
                .addAllGroups(groups)
                .build();
    }

    private static String name(String database, int id) {
        String number = Integer.toUnsignedString(id);
        String[] fields = Accounts.lookUp(database, number);
        return fields.length > 2 ? fields[0] : number;
    }

    private static OptionalInt number(String database, String name) {
        if (name.matches("[0-9]+")) {
            // The highest value is chown's "leave it as it is".
            boolean fits = name.length() <= 10 && Long.parseLong(name) < 0xffff_ffffL;
            return fits ? OptionalInt.of(Integer.parseUnsignedInt(name)) : OptionalInt.empty();
        }
        String[] fields = Accounts.lookUp(database, name);
        return fields.length > 2 ? OptionalInt.of(Integer.parseUnsignedInt(fields[2])) : OptionalInt.empty();
    }
}
