package io.varve.cli.common;

import com.google.common.base.Splitter;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.os.MountInfo;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * This machine's Varve mounts, from the kernel's mount table. It never accesses them, so a dead or frozen mount cannot
 * block it.
 */
public final class Mounts {
    private static final int MAX_SYMLINKS = 40;
    private static final Path ROOT = Path.of("/");
    private static final Path UP = Path.of("..");

    private final Map<Path, Source> byMountPoint = new HashMap<>();

    private record Source(Path conf, ClusterPath directory) {}

    Mounts(List<MountInfo> table) {
        for (MountInfo mount : table) {
            Path mountPoint = RawPaths.of(bytes(mount.mountPoint()));
            if (!mount.isVarve()) {
                byMountPoint.remove(mountPoint);
                continue;
            }
            // The mount's source is CONF or CONF#/DIRECTORY. A bind mount's root is a subdirectory of that.
            List<String> source = Splitter.on("#/").limit(2).splitToList(mount.source());
            String directory = Iterables.get(source, 1, "") + mount.root();
            byMountPoint.put(
                    mountPoint, new Source(RawPaths.of(bytes(source.get(0))), ClusterPath.of(bytes(directory))));
        }
    }

    public static Mounts read() throws IOException {
        return new Mounts(MountInfo.readAll());
    }

    /** The path must be absolute and free of symlinks. */
    public boolean isMountPoint(Path path) {
        return byMountPoint.containsKey(path);
    }

    /**
     * Resolves a command's argument. A local path inside one of this cluster's mounts means that file; any other is
     * taken from the cluster's root.
     */
    public ClusterPath clusterPath(Config cluster, String argument) throws IOException {
        ClusterPath mounted = mountedPath(cluster, argument);
        return mounted != null ? mounted : ClusterPath.of(EscapedText.bytes(argument));
    }

    /** Null unless the argument, as a local path, leads into a mount. */
    public @Nullable ClusterPath mountedPath(Config cluster, String argument) throws IOException {
        if (argument.isEmpty()) {
            throw FsException.of(Code.ENOENT, "A path cannot be empty.");
        }
        Deque<Path> names = new ArrayDeque<>();
        Files.readSymbolicLink(Path.of("/proc/self/cwd"))
                .resolve(RawPaths.of(EscapedText.bytes(argument)))
                .forEach(names::add);
        Path reached = ROOT;
        for (int links = 0; ; ) {
            Source source = byMountPoint.get(reached);
            if (source != null && !climbsOut(names)) {
                requireSame(cluster, source, argument);
                return new ClusterPath(Stream.concat(
                                source.directory().names().stream(),
                                names.stream()
                                        .filter(name -> !name.toString().equals("."))
                                        .map(RawPaths::bytesOf))
                        .toList());
            }
            if (names.isEmpty() || links > MAX_SYMLINKS) {
                return null;
            }
            Path next = reached.resolve(names.remove()).normalize();
            if (byMountPoint.keySet().stream().noneMatch(next::startsWith) && Files.isSymbolicLink(next)) {
                Path target = Files.readSymbolicLink(next);
                Lists.reverse(Lists.newArrayList(target)).forEach(names::addFirst);
                reached = target.isAbsolute() ? ROOT : reached;
                links++;
            } else {
                reached = next;
            }
        }
    }

    /** Whether ".." components take this relative path above its starting point. */
    private static boolean climbsOut(Deque<Path> names) {
        return names.stream().reduce(Path.of(""), Path::resolve).normalize().startsWith(UP);
    }

    private static void requireSame(Config cluster, Source source, String argument) throws FsException {
        if (!source.conf().equals(cluster.file())
                && !Config.load(source.conf()).get(Setting.CLUSTER_ID).equals(cluster.get(Setting.CLUSTER_ID))) {
            throw FsException.of(
                    Code.EINVAL, "%s is in a mount of another cluster; give --conf %s.", argument, source.conf());
        }
    }

    private static ByteString bytes(String raw) {
        return ByteString.copyFrom(raw, StandardCharsets.ISO_8859_1);
    }
}
