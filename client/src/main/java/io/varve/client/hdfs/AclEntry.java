package io.varve.client.hdfs;

import com.google.common.base.Ascii;
import io.varve.client.model.UserNames;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.Comparator;
import java.util.OptionalInt;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * One entry of an ACL, which HDFS writes as {@code default:user:ada:r-x}.
 *
 * @param rights a sum of 4 to read, 2 to write and 1 to execute
 */
record AclEntry(Scope scope, Key key, int rights) {
    static final int NO_ID = -1;
    static final Comparator<AclEntry> HDFS_ORDER = Comparator.comparing(AclEntry::scope)
            .thenComparing(entry -> entry.key.type)
            .thenComparing(entry -> entry.key.name());

    private static final Pattern TEXT =
            Pattern.compile("(?i)(default:)?(user|group|mask|other)(?::([^:]*)(?::([r-][w-][x-])?)?)?");

    enum Scope {
        ACCESS,
        DEFAULT
    }

    enum Type {
        USER,
        GROUP,
        MASK,
        OTHER
    }

    /** An entry's type, and the uid or gid that it names, if any. */
    record Key(Type type, int id) {
        boolean isNamed() {
            return id != NO_ID;
        }

        String name() {
            return !isNamed() ? "" : type == Type.USER ? UserNames.user(id) : UserNames.group(id);
        }
    }

    /** An entry that is to be removed needs no rights. */
    static AclEntry parse(String text, boolean needsRights) throws FsException {
        Matcher parts = TEXT.matcher(text.strip());
        if (!parts.matches() || (needsRights && parts.group(4) == null)) {
            throw new IllegalArgumentException(
                    "Invalid ACL: '%s' is not an entry such as user:ada:r-x.".formatted(text));
        }
        Type type = Type.valueOf(Ascii.toUpperCase(parts.group(2)));
        String name = parts.group(3);
        String letters = parts.group(4) == null ? "---" : parts.group(4);
        return new AclEntry(
                parts.group(1) == null ? Scope.ACCESS : Scope.DEFAULT,
                new Key(type, name == null || name.isEmpty() ? NO_ID : id(type, name)),
                Acls.rights(letters));
    }

    String text() {
        return (scope == Scope.DEFAULT ? "default:" : "")
                + Ascii.toLowerCase(key.type.name()) + ":" + key.name() + ":"
                + ((rights & 4) != 0 ? "r" : "-") + ((rights & 2) != 0 ? "w" : "-") + ((rights & 1) != 0 ? "x" : "-");
    }

    private static int id(Type type, String name) throws FsException {
        String kind = Ascii.toLowerCase(type.name());
        OptionalInt id = switch (type) {
            case USER -> UserNames.uid(name);
            case GROUP -> UserNames.gid(name);
            case MASK, OTHER ->
                throw FsException.of(Code.EINVAL, "Invalid ACL: the %s entry must not have a name.", kind);
        };
        return id.orElseThrow(() -> FsException.of(
                Code.EINVAL, "This machine has no %s called '%s'; add one, or give a number.", kind, name));
    }
}
