package io.varve.cli.watch;

import com.google.gson.JsonObject;
import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Mounts;
import io.varve.cli.directory.Listings;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Event;
import io.varve.protocol.wire.Events;
import io.varve.protocol.wire.Handle;
import java.io.IOException;
import java.time.Instant;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(description = "Print the changes below a directory, from every host, as JSON lines, until stopped.")
public final class WatchCommand implements Callable<Integer> {
    /**
     * After this many changes elsewhere in the cluster, a fresh cursor is printed, so that the last one printed does
     * not expire.
     */
    private static final int QUIET_CHANGES = 10_000;

    @Mixin
    private ConfOption conf = new ConfOption();

    @Parameters(paramLabel = "PATH", description = "A directory, in the cluster or under a mount of it.")
    private String path = "";

    @Option(
            names = "--cursor",
            paramLabel = "N",
            description = "Go on after the line with this cursor (default: from now).")
    private @Nullable Long cursor;

    private volatile boolean stopping;

    @Override
    public Integer call() throws IOException {
        Config config = conf.load();
        ClusterPath directory = Mounts.read().clusterPath(config, path);
        try (VarveClient client = VarveClient.connect(config)) {
            Stat stat = client.files().stat(directory);
            if (!stat.isDirectory() || stat.attributes().getReadOnly()) {
                throw FsException.of(Code.ENOTDIR, "%s is not a directory that can change.", directory);
            }
            Thread goodbye = new Thread(() -> close(client));
            Runtime.getRuntime().addShutdownHook(goodbye);
            follow(client.files().fs(), directory, stat.handle());
        } catch (FsException e) {
            if (!stopping) {
                throw e;
            }
        }
        return 0;
    }

    /** Closes the session on a signal, the usual way to end a watch, rather than leave it to expire. */
    private void close(VarveClient client) {
        stopping = true;
        try {
            client.close();
        } catch (FsException e) {
            System.err.println(e.getMessage());
        }
    }

    private void follow(VarveFs fs, ClusterPath directory, Handle handle) throws FsException {
        Events events = fs.watch(handle, cursor == null ? OptionalLong.empty() : OptionalLong.of(cursor));
        long printed = cursor != null
                ? cursor
                : events.getEventsCount() > 0 ? events.getEvents(0).getCursor() - 1 : events.getCursor();
        if (cursor == null) {
            printCursor(printed);
        }
        while (true) {
            for (Event event : events.getEventsList()) {
                System.out.println(describe(directory, event));
                printed = event.getCursor();
            }
            if (events.getCursor() - printed >= QUIET_CHANGES) {
                printed = events.getCursor();
                printCursor(printed);
            }
            if (System.out.checkError()) {
                throw FsException.of(Code.EIO, "The output was closed.");
            }
            events = fs.watch(handle, OptionalLong.of(events.getCursor()));
        }
    }

    private static void printCursor(long cursor) {
        System.out.println(line(cursor, "cursor"));
    }

    private static JsonObject line(long cursor, String event) {
        JsonObject line = new JsonObject();
        line.addProperty("cursor", cursor);
        line.addProperty("event", event);
        return line;
    }

    private static JsonObject describe(ClusterPath directory, Event event) {
        JsonObject line = line(event.getCursor(), event.getKind().name().toLowerCase(Locale.ROOT));
        Listings.addBytes(line, "path", directory.child(event.getPath()).toBytes());
        if (event.getKind() == Event.Kind.RENAME) {
            Listings.addBytes(
                    line, "old_path", directory.child(event.getOldPath()).toBytes());
        }
        line.addProperty("type", Listings.type(event.getType()));
        line.addProperty("inode", event.getInode());
        line.addProperty("time", Instant.EPOCH.plusNanos(event.getTimeNanos()).toString());
        return line;
    }
}
