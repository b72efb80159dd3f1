package io.varve.fuse.mount;

import com.google.common.collect.Iterables;
import com.google.common.collect.Streams;
import io.varve.fuse.libc.Libc;
import io.varve.fuse.libc.NativeText;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.os.MountInfo;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A directory to mount on. An existing mount there may be dead or frozen, so no method blocks on it. */
final class MountPoint {
    private static final int MAX_SYMLINKS = 40;
    private static final int MNT_DETACH = 2;
    private static final int UMOUNT_NOFOLLOW = 8;
    private static final int ECONNABORTED = 103;
    private static final int ENOTCONN = 107;
    private static final int STATFS_BYTES = 120;
    private static final long PROBE_SECONDS = 2;

    private final Path path;

    private MountPoint(Path path) {
        this.path = path;
    }

    /** Resolves symlinks without a stat of the directory itself. */
    static MountPoint of(Path given) {
        Path path = given.toAbsolutePath();
        try {
            for (int links = 0; links < MAX_SYMLINKS; links++) {
                Path parent = path.getParent();
                if (parent == null || path.endsWith(".") || path.endsWith("..")) {
                    path = path.normalize();
                    continue;
                }
                path = parent.toRealPath().resolve(path.getFileName());
                path = path.resolveSibling(Files.readSymbolicLink(path));
            }
            return new MountPoint(path);
        } catch (IOException notALink) {
            return new MountPoint(path);
        }
    }

    Path path() {
        return path;
    }

    /** The uppermost mount here, if any. */
    @Nullable
    MountInfo mounted() throws FsException {
        String wanted = NativeText.bytes(path.toString()).toString(StandardCharsets.ISO_8859_1);
        return Streams.findLast(MountInfo.readAll().stream()
                        .filter(mount -> mount.mountPoint().equals(wanted)))
                .orElse(null);
    }

    /** Compares devices, since a mount's other fields can change while it stays mounted. */
    boolean isUppermost(MountInfo mount) throws FsException {
        MountInfo top = mounted();
        return top != null && top.device().equals(mount.device());
    }

    /** Clears away dead Varve mounts, and then insists on an empty directory. */
    void prepare(boolean byRoot) throws FsException {
        MountInfo top = mounted();
        for (; top != null && top.isVarve() && isDead(); top = mounted()) {
            detach();
        }
        if (top != null && top.type().equals("autofs")) {
            // Skip the checks: listing the directory would block on the automounter, which is waiting for this mount.
            return;
        }
        // A read-only tmpfs is allowed: mount.varve puts one there so that nothing is written to the local disk while
        // the mount is down.
        if (top != null && !(top.type().equals("tmpfs") && byRoot && !Files.isWritable(path))) {
            throw FsException.of(
                    Code.EBUSY, "%s is busy: a file system of type %s is mounted there.", path, top.type());
        }
        if (!Files.exists(path)) {
            throw FsException.of(Code.ENOENT, "The mount point %s does not exist.", path);
        }
        if (!Files.isDirectory(path)) {
            throw FsException.of(Code.ENOTDIR, "The mount point %s is not a directory.", path);
        }
        if (!byRoot && !(Files.isWritable(path) && Files.isReadable(path))) {
            throw FsException.of(Code.EACCES, "You may not write to the mount point %s.", path);
        }
        if (!isEmpty()) {
            throw FsException.of(
                    Code.ENOTEMPTY, "The mount point %s is not empty, and a mount would hide what is in it.", path);
        }
    }

    /** Lazily unmounts the uppermost mount. It stays alive for as long as anyone is using it. */
    void detach() throws FsException {
        MountInfo before = mounted();
        if (Libc.INSTANCE.umount2(NativeText.terminated(path.toString()), MNT_DETACH | UMOUNT_NOFOLLOW) == 0) {
            return;
        }
        String complaint = Fusermount.detach(path);
        if (before != null && isUppermost(before)) {
            throw FsException.of(Code.EPERM, "%s could not be unmounted (%s).", path, complaint);
        }
    }

    /** Whether the process that served the mount here has died. */
    boolean isDead() throws FsException {
        byte[] name = NativeText.terminated(path.toString());
        int errno = Waits.await(CompletableFuture.supplyAsync(
                        () -> Libc.INSTANCE.statfs(name, new byte[STATFS_BYTES]) == 0 ? 0 : Libc.errno(),
                        probe -> Threads.named("varve-probe").newThread(probe).start())
                .completeOnTimeout(0, PROBE_SECONDS, TimeUnit.SECONDS));
        return errno == ENOTCONN || errno == ECONNABORTED;
    }

    private boolean isEmpty() throws FsException {
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(path)) {
            return Iterables.isEmpty(entries);
        } catch (IOException e) {
            throw FsException.of(Code.EIO, "The mount point %s cannot be listed.", path);
        }
    }
}
