package io.varve.cli.fs;

import com.google.protobuf.ByteString;
import io.varve.cli.common.Mounts;
import io.varve.cli.common.RawPaths;
import io.varve.client.api.Home;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.UserNames;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Resolves the shell's operands, with their globs, to paths in the cluster. It connects on first use. */
final class OperandResolver implements Closeable {
    private static final ByteString UP = ByteString.copyFromUtf8("..");

    final Config config;
    final Caller caller;

    private final Mounts mounts = Mounts.read();
    private @Nullable VarveClient client;
    private @Nullable VarveFiles files;
    private @Nullable Home home;

    /** An operand after brace expansion. The prefix is its scheme, if it had one. */
    private record Typed(String prefix, boolean relative, ClusterPath path) {}

    OperandResolver(Config config, Caller caller) throws IOException {
        this.config = config;
        this.caller = caller;
    }

    synchronized VarveFiles files() throws FsException {
        if (files == null) {
            client = VarveClient.connect(config);
            files = new VarveFiles(client.as(caller), Limits.ROOT_INODE);
        }
        return files;
    }

    synchronized Home home() throws FsException {
        if (home == null) {
            home = new Home(files(), UserNames.user(caller.getUid()), caller.getUid());
        }
        return home;
    }

    /** Null unless the local path leads into one of this cluster's mounts. */
    @Nullable
    ClusterPath throughMount(String local) throws IOException {
        try {
            return mounts.mountedPath(config, local);
        } catch (FsException otherCluster) {
            return null;
        }
    }

    /**
     * As {@link #throughMount}, but only for an absolute operand, so that a script's relative paths do not depend on
     * its working directory.
     */
    @Nullable
    ClusterPath operandThroughMount(String operand) throws IOException {
        return operand.startsWith("/") ? mounts.mountedPath(config, operand) : null;
    }

    /**
     * Refuses to remove or move a local symlink that points into a mount. The user means the link, but the command
     * would act on its target.
     */
    void refuseLocalLink(String operand) throws IOException {
        if (operandThroughMount(operand) == null) {
            return;
        }
        Path local = RawPaths.of(EscapedText.bytes(operand));
        Path parent = local.getParent();
        if (parent != null
                && throughMount(EscapedText.text(RawPaths.bytesOf(parent))) == null
                && Files.isSymbolicLink(local)) {
            throw FsException.of(
                    Code.EINVAL,
                    "%s is a symlink outside the cluster; name what it leads to, if you mean that.",
                    operand);
        }
    }

    boolean isInHome(String operand) throws IOException {
        return !operand.startsWith("/") && scheme(operand).isEmpty();
    }

    /** Such as "hdfs", or empty for a plain path. */
    static String scheme(String operand) {
        int colon = operand.indexOf(":/");
        return colon > 0 && operand.indexOf('/') == colon + 1 ? operand.substring(0, colon) : "";
    }

    /** A pattern's matches in order, perhaps none. A plain path gives one item, which may not exist. */
    List<ClusterFile> expand(String operand) throws IOException {
        List<String> alternatives = Glob.alternatives(operand);
        if (alternatives.equals(List.of(operand)) && !Glob.hasWildcard(operand)) {
            Typed typed = parse(Glob.unescape(operand));
            ClusterFile item = ClusterFile.find(files(), show(typed, typed.path()), typed.path());
            return List.of(item.exists() ? item : ClusterFile.find(files(), Glob.unescape(operand), typed.path()));
        }
        Map<ByteString, ClusterFile> matches = new TreeMap<>(ByteString.unsignedLexicographicalComparator());
        for (String alternative : alternatives) {
            if (!alternative.isEmpty()) {
                Typed typed = parse(alternative);
                for (ClusterFile match : match(typed.path())) {
                    matches.put(
                            match.path.toBytes(),
                            new ClusterFile(files(), show(typed, match.path), match.path, match.stat(), null));
                }
            }
        }
        return List.copyOf(matches.values());
    }

    private List<ClusterFile> match(ClusterPath pattern) throws IOException {
        List<ClusterFile> reached = List.of(ClusterFile.find(files(), "/", ClusterPath.ROOT));
        for (ByteString name : pattern.names()) {
            String text = EscapedText.text(name);
            Glob glob = Glob.hasWildcard(text) ? new Glob(name) : null;
            List<ClusterFile> next = new ArrayList<>();
            for (ClusterFile above : reached) {
                ClusterFile directory = above.followed();
                try {
                    if (directory.isDirectory() && glob == null) {
                        next.add(directory.child(EscapedText.bytes(Glob.unescape(text))));
                    } else if (directory.isDirectory() && glob != null) {
                        directory.list(child -> {
                            if (glob.matches(child.name())) {
                                next.add(child);
                            }
                        });
                    }
                } catch (FsException e) {
                    throw PathFailure.of(directory.shown(), e);
                }
            }
            next.removeIf(item -> !item.exists());
            reached = next;
        }
        return reached;
    }

    private Typed parse(String operand) throws IOException {
        if (!scheme(operand).isEmpty()) {
            String path = operand.substring(operand.indexOf('/'));
            return new Typed("varve://", false, normalized(ClusterPath.ROOT, ClusterPath.of(EscapedText.bytes(path))));
        }
        ClusterPath mounted = operandThroughMount(operand);
        boolean relative = mounted == null && !operand.startsWith("/");
        ClusterPath path = mounted != null ? mounted : ClusterPath.of(EscapedText.bytes(operand));
        return new Typed("", relative, normalized(relative ? home().path() : ClusterPath.ROOT, path));
    }

    /** As in Hadoop, ".." removes the preceding component textually, even if that is a symlink. */
    private static ClusterPath normalized(ClusterPath start, ClusterPath path) {
        ClusterPath reached = start;
        for (ByteString name : path.names()) {
            reached = name.equals(UP) ? reached.parent() : reached.child(name);
        }
        return reached;
    }

    private String show(Typed typed, ClusterPath path) throws FsException {
        if (!typed.relative()) {
            return typed.prefix() + EscapedText.text(path.toBytes());
        }
        List<ByteString> steps = new ArrayList<>();
        ClusterPath common = home().path();
        for (; !path.startsWith(common); common = common.parent()) {
            steps.add(UP);
        }
        steps.addAll(path.names().subList(common.names().size(), path.names().size()));
        return steps.isEmpty()
                ? "."
                : EscapedText.text(new ClusterPath(steps).toBytes().substring(1));
    }

    @Override
    public void close() throws FsException {
        if (client != null) {
            client.close();
        }
    }
}
