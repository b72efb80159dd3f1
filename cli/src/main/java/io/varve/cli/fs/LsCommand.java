package io.varve.cli.fs;

import com.google.common.base.Strings;
import com.google.protobuf.ByteString;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.XattrNames;
import io.varve.protocol.wire.Attributes;
import java.io.IOException;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** {@code -ls}. */
final class LsCommand {
    /** In a recursive listing, Hadoop computes column widths for this many entries at a time. */
    private static final int RECURSIVE_BATCH = 100;
    /** A larger directory is printed in batches as it is read, unless it has to be sorted. */
    private static final int BATCH = 10_000;

    private final Invocation run;
    private final Flags flags;
    private final boolean recursive;
    private final @Nullable Comparator<ClusterFile> order;
    private final ZoneId zone = ZoneId.systemDefault();
    private int sizeWidth = 10;
    private int ownerWidth;
    private int groupWidth;
    private int layoutWidth;

    LsCommand(Invocation run, boolean alwaysRecursive) {
        this.run = run;
        flags = new Flags(run.arguments, 0, Integer.MAX_VALUE, "C", "d", "h", "q", "R", "t", "S", "r", "u", "e");
        recursive = (alwaysRecursive || flags.has("R")) && !flags.has("d");
        Comparator<ClusterFile> forwards = null;
        if (flags.has("t")) {
            forwards = Comparator.comparingLong(item -> -millis(item));
        } else if (flags.has("S")) {
            forwards = Comparator.comparingLong(item -> -item.length());
        } else if (flags.has("r")) {
            forwards = Comparator.comparing(ClusterFile::name, ByteString.unsignedLexicographicalComparator());
        }
        order = forwards != null && flags.has("r") ? forwards.reversed() : forwards;
    }

    void run() throws IOException {
        run.forEach(flags.operandsOrHome(), item -> {
            if (item.stat().isDirectory() && !flags.has("d")) {
                list(item);
            } else {
                print(List.of(item));
            }
        });
    }

    private void list(ClusterFile directory) throws IOException {
        int limit = order != null ? Integer.MAX_VALUE : recursive ? RECURSIVE_BATCH : BATCH;
        List<ClusterFile> batch = new ArrayList<>();
        boolean[] counted = {recursive || flags.has("C")};
        directory.list(item -> {
            if (batch.size() == limit) {
                if (!counted[0]) {
                    run.console.println("Found " + directory.stat().size() + " items");
                    counted[0] = true;
                }
                print(batch);
                batch.clear();
            }
            batch.add(item);
        });
        if (!counted[0] && !batch.isEmpty()) {
            run.console.println("Found " + batch.size() + " items");
        }
        if (order != null) {
            batch.sort(order);
        }
        print(batch);
    }

    /**
     * As in the varve:// file system, a symlink is shown with its target's attributes, but -R does not descend through
     * it.
     */
    private void print(List<ClusterFile> entries) throws IOException {
        List<ClusterFile> items = new ArrayList<>(entries.size());
        for (ClusterFile entry : entries) {
            items.add(flags.has("C") ? entry : entry.followed());
        }
        if (!flags.has("C")) {
            for (ClusterFile item : items) {
                Attributes of = item.stat().attributes();
                sizeWidth = Math.max(sizeWidth, Long.toString(item.length()).length());
                ownerWidth = Math.max(ownerWidth, UserNames.user(of.getUid()).length());
                groupWidth = Math.max(groupWidth, UserNames.group(of.getGid()).length());
                layoutWidth = Math.max(layoutWidth, item.stat().hdfsLayout().length());
            }
        }
        for (int at = 0; at < items.size(); at++) {
            ClusterFile item = items.get(at);
            run.console.println(flags.has("C") ? name(item) : line(item));
            if (recursive && entries.get(at).isDirectory() && run.console.outputFailure() == null) {
                run.attempt(item, () -> list(item));
            }
        }
    }

    private String line(ClusterFile item) throws IOException {
        Stat stat = item.stat();
        Attributes of = stat.attributes();
        String copies = stat.isRegular() ? Integer.toString(of.getReplication()) : "-";
        LocalDateTime time = LocalDateTime.ofInstant(Instant.ofEpochMilli(millis(item)), zone);
        return String.join(
                " ",
                permissions(of.getMode()) + (hasAcl(stat) ? "+" : " ") + Strings.padStart(copies, 3, ' '),
                Strings.padEnd(UserNames.user(of.getUid()), ownerWidth, ' '),
                Strings.padEnd(UserNames.group(of.getGid()), groupWidth, ' ')
                        + (flags.has("e") ? " " + Strings.padEnd(stat.hdfsLayout(), layoutWidth, ' ') : ""),
                Strings.padStart(Sizes.show(item.length(), flags.has("h")), sizeWidth, ' '),
                time.toLocalDate().toString(),
                time.toLocalTime().toString().substring(0, "HH:mm".length()),
                name(item));
    }

    private boolean hasAcl(Stat stat) throws IOException {
        return stat.attributes().getHasXattrs()
                && !Collections.disjoint(run.names.files().fs().listXattrs(stat.handle()), XattrNames.ACLS);
    }

    private String name(ClusterFile item) {
        return flags.has("q") ? item.shown().replaceAll("\\p{C}", "?") : item.shown();
    }

    private long millis(ClusterFile item) {
        FileRef.Info info = Objects.requireNonNull(item.info());
        return Math.floorDiv(flags.has("u") ? info.atimeNanos() : info.mtimeNanos(), 1_000_000);
    }

    private static String permissions(int mode) {
        StringBuilder letters = new StringBuilder(Modes.isDirectory(mode) ? "d" : "-");
        for (int bit = 0; bit < 9; bit++) {
            letters.append((mode & (0400 >> bit)) != 0 ? "rwx".charAt(bit % 3) : '-');
        }
        if ((mode & Modes.STICKY) != 0) {
            letters.setCharAt(9, (mode & 1) != 0 ? 't' : 'T');
        }
        return letters.toString();
    }
}
