package io.varve.web.webhdfs;

import com.google.common.collect.ImmutableMap;
import com.google.gson.stream.JsonWriter;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.client.model.Totals;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.Space;
import io.varve.protocol.wire.Summary;
import io.varve.web.files.UserFiles;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;

/** The operations that only read metadata. */
record ReadOperations(Exchange exchange, UserFiles user, ClusterPath path) {
    private static final long NO_QUOTA = -1;
    /** A sparse file can have more blocks than anyone could use. */
    private static final long MAX_BLOCKS = 1 << 20;

    /** As in HDFS, a path that goes through a regular file is reported as not found. */
    static Stat existing(UserFiles user, ClusterPath path) throws FsException {
        try {
            return user.files().stat(path);
        } catch (FsException e) {
            throw e.code() == Code.ENOENT || e.code() == Code.ENOTDIR
                    ? FsException.of(Code.ENOENT, "File does not exist: %s", path)
                    : e;
        }
    }

    void status(boolean follow) throws IOException {
        Stat stat = follow ? existing(user, path) : user.existingLink(path);
        exchange.streamJson(json -> {
            FileStatuses.write(json.beginObject().name("FileStatus"), user, ByteString.EMPTY, stat);
            json.endObject();
        });
    }

    void list() throws IOException {
        Stat stat = existing(user, path);
        exchange.streamJson(json -> {
            beginList(json);
            if (stat.isDirectory()) {
                user.files()
                        .list(
                                path,
                                stat.handle(),
                                (child, childStat) -> FileStatuses.write(json, user, child.name(), childStat));
            } else {
                FileStatuses.write(json, user, ByteString.EMPTY, stat);
            }
            json.endArray().endObject().endObject();
        });
    }

    void listPage() throws IOException {
        Stat stat = existing(user, path);
        DirectoryPage page = stat.isDirectory()
                ? user.list(path, stat, exchange.target().bytes("startafter"))
                : new DirectoryPage(List.of(new DirectoryEntry(ByteString.EMPTY, stat.inode(), 0, stat)), true);
        List<DirectoryEntry> entries = new ArrayList<>(page.entries());
        // A page must end on a UTF-8 name, since the client resumes from its last name, which JSON must carry exactly.
        while (!page.last() && !entries.get(entries.size() - 1).name().isValidUtf8()) {
            if (entries.size() == 1) {
                throw FsException.of(
                        Code.EINVAL, "%s has too many names that are not UTF-8 to be listed in batches.", path);
            }
            entries.remove(entries.size() - 1);
        }
        exchange.streamJson(json -> {
            beginList(json.beginObject().name("DirectoryListing").beginObject().name("partialListing"));
            for (DirectoryEntry entry : entries) {
                FileStatuses.write(json, user, entry.name(), Objects.requireNonNull(entry.stat()));
            }
            // The exact number is unknown, and clients only test whether it is zero.
            json.endArray().endObject().endObject().name("remainingEntries").value(page.last() ? 0 : 1);
            json.endObject().endObject();
        });
    }

    void summary(String title) throws IOException {
        Summary summary = user.fs().summarize(existing(user, path).handle());
        exchange.sendJson(
                200,
                Map.of(
                        title,
                        ImmutableMap.of(
                                "directoryCount", summary.getDirectories(),
                                "fileCount", summary.getFiles(),
                                "fileAndDirectoryCount", summary.getDirectories() + summary.getFiles(),
                                "length", Totals.cappedLength(summary),
                                "quota", summary.getNameQuota() == 0 ? NO_QUOTA : summary.getNameQuota(),
                                "spaceConsumed", summary.getConsumed(),
                                "spaceQuota", summary.getByteQuota() == 0 ? NO_QUOTA : summary.getByteQuota())));
    }

    void space() throws IOException {
        Space space;
        try {
            space = user.fs().space(existing(user, path).handle());
        } catch (FsException e) {
            if (e.code() != Code.ENOENT && e.code() != Code.EACCES) {
                throw e;
            }
            space = user.fs().space();
        }
        exchange.sendJson(
                200,
                Map.of(
                        "FsStatus",
                        ImmutableMap.of(
                                "capacity", space.getTotalBytes(),
                                "used", space.getTotalBytes() - Totals.unusedBytes(space),
                                "remaining", space.getAvailableBytes())));
    }

    void defaults() throws IOException {
        exchange.sendJson(
                200,
                Map.of(
                        "FsServerDefaults",
                        ImmutableMap.of(
                                "blockSize",
                                user.blockSize(),
                                "bytesPerChecksum",
                                4096,
                                "checksumType",
                                2,
                                "writePacketSize",
                                64 << 10,
                                "fileBufferSize",
                                64 << 10,
                                "encryptDataTransfer",
                                false,
                                "keyProviderUri",
                                "")));
    }

    /** A block is a range of the block size, on the servers that hold its first byte. */
    void blocks() throws IOException {
        long offset = exchange.target().number("offset", 0, Long.MAX_VALUE, 0);
        long length = exchange.target().number("length", 0, Long.MAX_VALUE, Long.MAX_VALUE);
        try (VarveFile file = user.files().open(path, Access.READ)) {
            long size = file.statAtOpen().size();
            long end = offset >= size ? 0 : offset + Math.min(Math.max(1, length), size - offset);
            if (end > 0 && (end - offset) / user.blockSize() > MAX_BLOCKS) {
                throw new HttpException(400, "At most %d blocks can be located at once.", MAX_BLOCKS);
            }
            exchange.streamJson(json -> {
                json.beginObject()
                        .name("BlockLocations")
                        .beginObject()
                        .name("BlockLocation")
                        .beginArray();
                for (long at = offset - offset % user.blockSize(); at < end; at += user.blockSize()) {
                    writeBlock(json, file.locate(at, 1), at, Math.min(user.blockSize(), size - at));
                }
                json.endArray().endObject().endObject();
            });
        }
    }

    private static void writeBlock(JsonWriter json, Layout layout, long offset, long length) throws IOException {
        List<Server> servers = layout.getExtentsList().stream()
                .limit(1)
                .flatMap(extent -> extent.getCopiesList().stream().limit(extent.getSoundCopies()))
                .map(layout::getServers)
                .toList();
        json.beginObject()
                .name("offset")
                .value(offset)
                .name("length")
                .value(length)
                .name("corrupt")
                .value(false);
        writeAll(json.name("hosts"), servers, Server::getHost);
        writeAll(json.name("names"), servers, Server::getAddress);
        writeAll(
                json.name("topologyPaths"),
                servers,
                server -> "/" + server.getRack().replaceFirst("^/", "") + "/" + server.getAddress());
        writeAll(json.name("storageTypes"), servers, server -> "DISK");
        json.name("cachedHosts").beginArray().endArray().endObject();
    }

    private static void writeAll(JsonWriter json, List<Server> servers, Function<Server, String> fact)
            throws IOException {
        json.beginArray();
        for (Server server : servers) {
            json.value(fact.apply(server));
        }
        json.endArray();
    }

    private static void beginList(JsonWriter json) throws IOException {
        json.beginObject().name("FileStatuses").beginObject().name("FileStatus").beginArray();
    }
}
