package io.varve.web.webhdfs;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFile;
import io.varve.client.hdfs.BlockChecksum;
import io.varve.client.hdfs.Checksums;
import io.varve.client.hdfs.Concat;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.daemon.http.RequestTarget;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Lock;
import io.varve.protocol.wire.SetAttributes;
import io.varve.web.files.Download;
import io.varve.web.files.Upload;
import io.varve.web.files.UserFiles;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;

/**
 * The WebHDFS operations that read and write file content. Clients expect a redirect to a DataNode first, so they get
 * one back to this server.
 */
record DataOperations(Exchange exchange, UserFiles user, ClusterPath path, String grant) {
    private static final long BYTES_PER_BLANK = 64 << 20;

    void open() throws IOException {
        RequestTarget target = exchange.target();
        long offset = target.number("offset", 0, Long.MAX_VALUE, 0);
        long length = target.number("length", 0, Long.MAX_VALUE, Long.MAX_VALUE);
        requireFile(path);
        if (isSecondStep()) {
            Download.send(exchange, user, path, offset, length);
        } else {
            user.files().open(path, Access.READ).close();
            redirect();
        }
    }

    void create(int chunkServers) throws IOException {
        RequestTarget target = exchange.target();
        int copies = (int) target.number("replication", 1, Limits.REPLICATION, 0);
        Upload.Mode mode = NamespaceOperations.mode(target);
        Upload upload = new Upload(user, path, target.flag("overwrite"));
        if (!target.has("createparent") || target.flag("createparent")) {
            user.makeDirectories(path.parent());
        }
        if (!isSecondStep()) {
            redirect();
            return;
        }
        upload.receive(exchange, mode, new Upload.Copies(copies, chunkServers));
        String url = exchange.url();
        String location = url.substring(0, url.indexOf('?')).replaceFirst(WebHdfs.PREFIX, "");
        exchange.with("Location", location.replaceFirst("^http(s?)", "$1webhdfs"))
                .sendNothing(201);
    }

    void append() throws IOException {
        requireFile(path);
        try (VarveFile file = user.files().open(path, Access.WRITE)) {
            if (!isSecondStep()) {
                redirect();
                return;
            }
            claim(file);
            exchange.receive(file::append);
        }
        exchange.sendNothing(200);
    }

    void truncate() throws IOException {
        exchange.target().required("newlength");
        long length = exchange.target().number("newlength", 0, Long.MAX_VALUE, 0);
        if (length > requireFile(path).size()) {
            throw new HttpException(400, "%s is shorter than %d bytes.", path, length);
        }
        user.change(path, SetAttributes.newBuilder().setSize(length));
        exchange.sendJson(200, Map.of("boolean", true));
    }

    void concat() throws IOException {
        List<ClusterPath> sources = new ArrayList<>();
        String list = exchange.target().required("sources").toString(StandardCharsets.ISO_8859_1);
        for (String source : Splitter.on(',').split(list)) {
            sources.add(UserFiles.path(ByteString.copyFrom(source, StandardCharsets.ISO_8859_1)));
        }
        Concat.run(user.files(), path, sources, this::requireFile);
        exchange.sendNothing(200);
    }

    void checksum() throws IOException {
        try (VarveFile file = user.fs().open(requireFile(path).handle(), Access.READ)) {
            if (!isSecondStep()) {
                redirect();
                return;
            }
            exchange.streamJson(json -> {
                // Blanks before the JSON keep a client from timing out on a large file, and show when it has gone.
                BlockChecksum.Result sum = Checksums.byBlocks(file, Long.MAX_VALUE, user.blockSize(), offset -> {
                    if (offset % BYTES_PER_BLANK == 0) {
                        exchange.sendBlank();
                    }
                });
                byte[] bytes = ByteBuffer.allocate(
                                Integer.BYTES + Long.BYTES + sum.md5().asBytes().length)
                        .putInt(sum.bytesPerCrc())
                        .putLong(sum.crcsPerBlock())
                        .put(sum.md5().asBytes())
                        .array();
                json.beginObject().name("FileChecksum").beginObject();
                json.name("algorithm")
                        .value("MD5-of-" + sum.crcsPerBlock() + "MD5-of-" + sum.bytesPerCrc()
                                + (sum.isOfEmptyFile() ? "CRC32" : "CRC32C"));
                json.name("bytes").value(HexFormat.of().formatHex(bytes));
                json.name("length").value(bytes.length);
                json.endObject().endObject();
            });
        }
    }

    /**
     * Locks out other appends, since a body arrives in pieces and two at once would be interleaved. Closing the file
     * releases the lock.
     */
    private void claim(VarveFile file) throws FsException {
        Lock.Builder pastEveryByte = Lock.newBuilder()
                .setKind(Lock.Kind.EXCLUSIVE)
                .setStart(Long.MAX_VALUE)
                .setLast(Long.MAX_VALUE);
        try {
            file.lock(
                    pastEveryByte
                            .setOwner(ThreadLocalRandom.current().nextLong())
                            .build(),
                    false);
        } catch (FsException e) {
            throw e.code() == Code.EAGAIN
                    ? FsException.of(Code.EAGAIN, "%s is being appended to, or is locked; try again.", path)
                    : e;
        }
    }

    private Stat requireFile(ClusterPath file) throws FsException {
        Stat stat = ReadOperations.existing(user, file);
        if (!stat.isRegular()) {
            throw FsException.of(Code.ENOENT, "Path is not a file: %s", file);
        }
        return stat;
    }

    /** HttpFS uses the same parameter to mark the request that carries the data. */
    private boolean isSecondStep() throws HttpException {
        return exchange.target().flag("data");
    }

    private void redirect() throws HttpException {
        // Put first, because the first of a repeated parameter's values is used.
        String location = exchange.url().replaceFirst("\\?", "?data=true&" + grant);
        if (exchange.target().flag("noredirect")) {
            exchange.sendJson(200, Map.of("Location", location));
        } else {
            exchange.with("Location", location).sendNothing(307);
        }
    }
}
