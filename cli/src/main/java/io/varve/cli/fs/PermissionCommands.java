package io.varve.cli.fs;

import com.google.common.base.Splitter;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.SetAttributes;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** {@code -chmod}, {@code -chown} and {@code -chgrp}. With -R they skip symlinks, which might lead anywhere. */
final class PermissionCommands {
    private static final Pattern OCTAL = Pattern.compile("\\+?([01]?[0-7]{3})");
    private static final Pattern CLAUSE = Pattern.compile("([ugoa]*)([-+=])([rwxXt]*)");

    private PermissionCommands() {}

    private interface Change {
        void describe(Stat stat, SetAttributes.Builder change);
    }

    static void chmod(Invocation run) throws IOException {
        // A mode such as -w looks like an option.
        boolean recursive = !run.arguments.isEmpty() && run.arguments.get(0).equals("-R");
        List<String> rest = new ArrayList<>(run.arguments.subList(recursive ? 1 : 0, run.arguments.size()));
        rest.remove("--");
        rest.add(0, "--");
        List<String> operands = new Flags(rest, 2, Integer.MAX_VALUE).operands;
        String mode = operands.get(0).strip();
        applyMode(mode, 0);
        apply(
                run,
                operands,
                recursive,
                (stat, change) ->
                        change.setMode(applyMode(mode, stat.attributes().getMode())));
    }

    static void chown(Invocation run, boolean groupOnly) throws IOException {
        Flags flags = new Flags(run.arguments, 2, Integer.MAX_VALUE, "R");
        String given = flags.operands.get(0).strip();
        List<String> parts =
                groupOnly ? List.of("", given) : Splitter.on(':').limit(2).splitToList(given);
        String user = parts.get(0);
        String group = parts.size() > 1 ? parts.get(1) : "";
        if (user.isEmpty() && group.isEmpty()) {
            throw new Flags.Misuse("'" + given + "' does not specify owner or group.");
        }
        SetAttributes.Builder owner = SetAttributes.newBuilder();
        if (!user.isEmpty()) {
            owner.setUid(UserNames.uid(user).orElseThrow(() -> unknown("user", user)));
        }
        if (!group.isEmpty()) {
            owner.setGid(UserNames.gid(group).orElseThrow(() -> unknown("group", group)));
        }
        apply(run, flags.operands, flags.has("R"), (stat, change) -> change.mergeFrom(owner.build()));
    }

    private static IOException unknown(String kind, String name) {
        return new IOException(
                "This machine knows no " + kind + " '" + name + "'; give a name that it knows, or a number.");
    }

    private static void apply(Invocation run, List<String> operands, boolean recursive, Change change)
            throws IOException {
        run.forEach(operands.subList(1, operands.size()), item -> apply(run, item, recursive, change));
    }

    private static void apply(Invocation run, ClusterFile item, boolean recursive, Change change) throws IOException {
        if (item.stat().isSymlink()) {
            return;
        }
        SetAttributes.Builder wanted =
                SetAttributes.newBuilder().setInode(item.stat().handle());
        change.describe(item.stat(), wanted);
        Attributes now = item.stat().attributes();
        if ((wanted.hasMode() && wanted.getMode() != (now.getMode() & Modes.PERMISSIONS))
                || (wanted.hasUid() && wanted.getUid() != now.getUid())
                || (wanted.hasGid() && wanted.getGid() != now.getGid())) {
            run.attempt(item, () -> run.names.files().fs().setAttributes(wanted.build()));
        }
        if (recursive && item.isDirectory()) {
            item.list(child -> run.attempt(child, () -> apply(run, child, true, change)));
        }
    }

    /** Hadoop's modes have no set-gid bit, so a directory keeps the one that it has. */
    private static int applyMode(String mode, int old) {
        Matcher octal = OCTAL.matcher(mode);
        if (octal.matches()) {
            return Integer.parseInt(octal.group(1), 8) | (Modes.isDirectory(old) ? old & Modes.SET_GID : 0);
        }
        int result = old & Modes.PERMISSIONS;
        for (String text : Splitter.on(',').trimResults().split(mode)) {
            Matcher clause = CLAUSE.matcher(text);
            if (!clause.matches()) {
                throw new Flags.Misuse("chmod : mode '" + mode + "' does not match the expected pattern.");
            }
            int who = clause.group(1).isEmpty() ? 0777 : bits(clause.group(1), "ugoa", 0700, 0070, 0007, 0777);
            int searchable = Modes.isDirectory(old) || (old & 0111) != 0 ? 0111 : 0;
            int what =
                    bits(clause.group(3), "rwxXt", 0444, 0222, 0111, searchable, Modes.STICKY) & (who | Modes.STICKY);
            result = switch (clause.group(2)) {
                case "+" -> result | what;
                case "-" -> result & ~what;
                default -> (result & ~who) | what;
            };
        }
        return result;
    }

    private static int bits(String letters, String alphabet, int... values) {
        return letters.chars().map(letter -> values[alphabet.indexOf(letter)]).reduce(0, (left, right) -> left | right);
    }
}
