package io.varve.web.dashboard;

import com.google.protobuf.ByteString;
import io.varve.client.api.Trees;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.DirectoryPage;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.RequestTarget;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import io.varve.web.files.Download;
import io.varve.web.files.Upload;
import io.varve.web.files.UserFiles;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;

/** The file browser's calls on one path. Names go to the page percent-encoded, which keeps every byte. */
record FileBrowser(Exchange exchange, UserFiles user, ClusterPath path) {
    record Entry(
            String name,
            String type,
            long size,
            int mode,
            String owner,
            String group,
            long modified,
            int copies,
            String target,
            boolean readOnly) {}

    record Page(Entry self, List<Entry> entries, boolean last) {}

    /** For a file, the page has its attributes and no entries. */
    void list() throws IOException {
        Stat stat = user.files().stat(path);
        DirectoryPage page = stat.isDirectory()
                ? user.list(path, stat, exchange.target().bytes("after"))
                : new DirectoryPage(List.of(), true);
        List<Entry> entries = page.entries().stream()
                .map(entry -> entry(entry.name(), Objects.requireNonNull(entry.stat())))
                .toList();
        exchange.sendJson(200, new Page(entry(path.name(), stat), entries, page.last()));
    }

    void content() throws IOException {
        Download.send(exchange, user, path, 0, exchange.target().number("length", 0, Long.MAX_VALUE, Long.MAX_VALUE));
    }

    void copies() throws IOException {
        try (VarveFile file = user.files().open(path, Access.READ)) {
            exchange.sendJson(200, Copies.of(file));
        }
    }

    void upload() throws IOException {
        new Upload(user, path, exchange.target().flag("overwrite")).receive(exchange, null, Upload.Copies.USUAL);
        done();
    }

    void makeDirectory() throws IOException {
        if (exchange.target().flag("parents")) {
            user.makeDirectories(path);
        } else {
            user.files().createDirectory(path, 0777);
        }
        done();
    }

    void rename() throws IOException {
        user.files().rename(path, UserFiles.path(exchange.target().required("to")), Rename.Mode.NO_REPLACE);
        done();
    }

    void trash(Duration least) throws IOException {
        user.home().discard(path, user.existingLink(path), least);
        done();
    }

    void delete() throws IOException {
        user.existingLink(path);
        if (path.isRoot()) {
            throw FsException.of(Code.EINVAL, "%s cannot be removed.", path);
        }
        Trees.deleteForGood(user.files().fs(), user.files().stat(path.parent()).handle(), path.name());
        done();
    }

    void permissions() throws IOException {
        RequestTarget target = exchange.target();
        SetAttributes.Builder change = UserFiles.ownership(target.text("owner"), target.text("group"));
        if (target.has("mode")) {
            change.setMode(target.octal("mode"));
        }
        if (target.has("copies")) {
            change.setReplication((int) target.number("copies", 1, Limits.REPLICATION, 0));
        }
        user.change(path, change);
        done();
    }

    private void done() {
        exchange.sendJson(200, Map.of());
    }

    private static Entry entry(ByteString name, Stat stat) {
        Attributes inode = stat.attributes();
        return new Entry(
                RequestTarget.encode(name),
                stat.isDirectory() ? "directory" : stat.isRegular() ? "file" : stat.isSymlink() ? "symlink" : "special",
                stat.size(),
                inode.getMode() & Modes.PERMISSIONS,
                UserNames.user(inode.getUid()),
                UserNames.group(inode.getGid()),
                TimeUnit.NANOSECONDS.toMillis(inode.getMtimeNanos()),
                inode.getReplication(),
                RequestTarget.encode(inode.getSymlinkTarget()),
                inode.getReadOnly());
    }
}
