package io.varve.cli.directory;

import com.google.common.math.LongMath;
import com.google.gson.JsonObject;
import com.google.protobuf.ByteString;
import io.varve.cli.common.Messages;
import io.varve.client.api.TrashedName;
import io.varve.client.model.UserNames;
import io.varve.protocol.config.Units;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.TrashItem;
import java.io.IOException;
import java.time.Instant;

/** Prints the trash as it is read, so that its size is no limit. */
final class TrashListing {
    private static final String ROW = "%-20s  %-20s  %-10s  %10s  %9s  %s%n";

    private final boolean json;
    private long names;
    private long bytes;

    TrashListing(boolean json) {
        this.json = json;
    }

    void print(TrashedName name) {
        TrashItem item = name.item();
        ByteString path = name.path().toBytes();
        if (json) {
            JsonObject line = new JsonObject();
            Listings.addBytes(line, "path", path);
            line.addProperty("type", Listings.type(item.getMode()));
            line.addProperty("size", name.isDirectory() ? 0 : item.getSize());
            line.addProperty("inode", item.getInode());
            line.addProperty(
                    "removed", Instant.EPOCH.plusNanos(item.getRemovedNanos()).toString());
            line.addProperty(
                    "kept_until",
                    Instant.EPOCH.plusNanos(item.getExpiresNanos()).toString());
            line.addProperty("uid", Integer.toUnsignedLong(item.getUid()));
            line.addProperty("replaced", item.getReplaced());
            line.addProperty("may_restore", item.getMayTake());
            System.out.println(line);
            return;
        }
        bytes = LongMath.saturatedAdd(bytes, Modes.isRegular(item.getMode()) ? item.getSize() : 0);
        if (names++ == 0) {
            System.out.print(ROW.formatted("REMOVED", "KEPT UNTIL", "BY", "SIZE", "INODE", "PATH"));
        }
        System.out.print(ROW.formatted(
                Listings.time(item.getRemovedNanos()),
                Listings.time(item.getExpiresNanos()),
                UserNames.user(item.getUid()),
                Modes.isRegular(item.getMode()) ? Units.describe(item.getSize()) : Listings.type(item.getMode()),
                Long.toString(item.getInode()),
                Listings.shown(path)));
    }

    void finish() throws IOException {
        if (!json && Messages.stderrIsTerminal()) {
            System.err.println(Messages.count(names, "name") + ", " + Units.describe(bytes));
        }
    }
}
