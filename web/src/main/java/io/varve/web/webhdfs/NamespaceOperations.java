package io.varve.web.webhdfs;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.daemon.http.RequestTarget;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import io.varve.web.files.Upload;
import io.varve.web.files.UserFiles;
import java.io.IOException;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The WebHDFS operations that change names and attributes. They answer false wherever HDFS does. */
record NamespaceOperations(Exchange exchange, UserFiles user, ClusterPath path) {
    private static final long UNCHANGED = -1;
    private static final long LATEST_MILLIS = Long.MAX_VALUE / 1_000_000;

    /** The mode that the request gives, or null. */
    static Upload.@Nullable Mode mode(RequestTarget target) throws HttpException {
        if (!target.has("permission")) {
            return null;
        }
        int masked = target.octal("permission");
        int unmasked = target.has("unmaskedpermission") ? target.octal("unmaskedpermission") : masked;
        return new Upload.Mode(unmasked, unmasked & ~masked);
    }

    void makeDirectories() throws IOException {
        Upload.Mode mode = Objects.requireNonNullElse(mode(exchange.target()), new Upload.Mode(0777, 022));
        if (user.find(path) == null) {
            Stat parent = user.makeDirectories(path.parent());
            try {
                user.fs().make(parent.handle(), path.name(), Modes.DIRECTORY | mode.permissions(), mode.umask(), 0);
            } catch (FsException e) {
                if (e.code() != Code.EEXIST) {
                    throw e;
                }
            }
        }
        if (!user.files().stat(path).isDirectory()) {
            throw FsException.of(Code.EEXIST, "Path is not a directory: %s", path);
        }
        answer(true);
    }

    void rename() throws IOException {
        ClusterPath destination = UserFiles.path(exchange.target().required("destination"));
        if (exchange.target().has("renameoptions")) {
            boolean overwrite =
                    Ascii.toUpperCase(exchange.target().text("renameoptions")).contains("OVERWRITE");
            user.files().rename(path, destination, overwrite ? Rename.Mode.REPLACE : Rename.Mode.NO_REPLACE);
            exchange.sendNothing(200);
            return;
        }
        try {
            answer(!path.isRoot() && move(destination));
        } catch (FsException e) {
            if (!Set.of(Code.ENOENT, Code.ESTALE, Code.EEXIST, Code.EINVAL).contains(e.code())) {
                throw e;
            }
            answer(false);
        }
    }

    void delete() throws IOException {
        boolean recursive = exchange.target().flag("recursive");
        Stat stat = path.isRoot() ? null : user.find(path);
        if (stat != null && stat.isDirectory() && !recursive) {
            user.fs().removeDirectory(user.files().stat(path.parent()).handle(), path.name());
        } else if (stat != null) {
            user.files().deleteTree(path);
        }
        answer(stat != null);
    }

    void symlink() throws IOException {
        ByteString target = exchange.target().required("destination");
        Stat parent = exchange.target().flag("createparent")
                ? user.makeDirectories(path.parent())
                : user.files().stat(path.parent());
        user.fs().symlink(parent.handle(), path.name(), target);
        exchange.sendNothing(200);
    }

    void permission() throws IOException {
        int mode = exchange.target().octal("permission");
        // Keep a directory's set-gid bit, as chmod(1) does, since Hadoop's modes cannot express it.
        Stat stat = user.files().stat(path);
        int kept = stat.isDirectory() ? stat.attributes().getMode() & Modes.SET_GID : 0;
        apply(SetAttributes.newBuilder().setMode(mode | kept));
    }

    void owner() throws IOException {
        apply(UserFiles.ownership(
                exchange.target().text("owner"), exchange.target().text("group")));
    }

    void replication() throws IOException {
        exchange.target().required("replication");
        int copies = (int) exchange.target().number("replication", 1, Limits.REPLICATION, 0);
        boolean file = user.files().stat(path).isRegular();
        if (file) {
            user.change(path, SetAttributes.newBuilder().setReplication(copies));
        }
        answer(file);
    }

    void times() throws IOException {
        long modified = exchange.target().number("modificationtime", UNCHANGED, LATEST_MILLIS, UNCHANGED);
        long accessed = exchange.target().number("accesstime", UNCHANGED, LATEST_MILLIS, UNCHANGED);
        SetAttributes.Builder change = SetAttributes.newBuilder();
        if (modified != UNCHANGED) {
            change.setMtimeNanos(TimeUnit.MILLISECONDS.toNanos(modified));
        }
        if (accessed != UNCHANGED) {
            change.setAtimeNanos(TimeUnit.MILLISECONDS.toNanos(accessed));
        }
        apply(change);
    }

    /** Renames, or moves into the destination if that is a directory. */
    private boolean move(ClusterPath destination) throws FsException {
        boolean into =
                user.find(destination) != null && user.files().stat(destination).isDirectory();
        ClusterPath to = into ? destination.child(path.name()) : destination;
        if (to.equals(path)) {
            return user.find(path) != null;
        }
        user.files().rename(path, to, Rename.Mode.NO_REPLACE);
        return true;
    }

    private void apply(SetAttributes.Builder change) throws FsException {
        user.change(path, change);
        exchange.sendNothing(200);
    }

    private void answer(boolean done) {
        exchange.sendJson(200, Map.of("boolean", done));
    }
}
