package io.varve.cli.directory;

import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Mounts;
import io.varve.client.api.Home;
import io.varve.client.api.KeptTrash;
import io.varve.client.api.Trash;
import io.varve.client.api.TrashedName;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FileNames;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.rpc.KerberosPass;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.TrashItem;
import java.io.IOException;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The cluster's trash and the {@code .Trash} in a home as one, for one user. */
final class UsersTrash implements AutoCloseable {
    private final Config config;
    private final int uid;
    private final VarveClient client;
    private final VarveFiles files;
    private final KeptTrash kept;

    /** For use as a picocli mixin. */
    static final class Options {
        @Mixin
        private ConfOption conf = new ConfOption();

        @Option(names = "--user", paramLabel = "NAME", description = "For root: act as this user.")
        private @Nullable String user;

        UsersTrash open() throws FsException {
            Config config = conf.load();
            Caller self = KerberosPass.self(config);
            Caller caller = user == null ? self : UserNames.caller(user);
            if (caller.getUid() != self.getUid() && self.getUid() != 0) {
                throw FsException.of(Code.EPERM, "Only root may act as another user.");
            }
            return new UsersTrash(config, caller);
        }
    }

    private UsersTrash(Config config, Caller caller) throws FsException {
        this.config = config;
        uid = caller.getUid();
        client = VarveClient.connect(config);
        files = new VarveFiles(client.as(caller), Limits.ROOT_INODE);
        kept = new KeptTrash(files.fs());
    }

    VarveFs fs() {
        return files.fs();
    }

    /**
     * The trash knows paths without symlinks. So those that exist now are followed, unless it has something at the path
     * as it was given. Null is the root.
     */
    ClusterPath resolve(@Nullable String given) throws IOException {
        ClusterPath path = given == null ? ClusterPath.ROOT : Mounts.read().clusterPath(config, given);
        ClusterPath physical = files.physical(path);
        boolean known =
                !physical.equals(path) && path.names().stream().allMatch(FileNames::isValid) && holdsAnything(path);
        return known ? path : physical;
    }

    boolean holdsAnything(ClusterPath path) throws IOException {
        boolean[] found = {false};
        forEach(path, name -> found[0] = true);
        return found[0];
    }

    ClusterPath destination(String given) throws IOException {
        ClusterPath path = files.physical(Mounts.read().clusterPath(config, given));
        if (path.isRoot()) {
            throw FsException.of(Code.EINVAL, "--to names the path that it is to have, which cannot be the root.");
        }
        return path;
    }

    boolean isDirectory(ClusterPath path) {
        try {
            Stat found = files.findLink(path);
            return found != null && found.isDirectory();
        } catch (FsException unreachable) {
            // The restore meets the same, and reports it.
            return false;
        }
    }

    void forEach(ClusterPath path, Consumer<TrashedName> visitor) throws IOException {
        if (kept.isAvailable()) {
            kept.list(path, false, items -> items.forEach(item -> visitor.accept(new TrashedName(item, null))));
        }
        Trash inHome = inHome();
        if (inHome != null) {
            long keepNanos = kept.longestSetting(config.get(Setting.TRASH_KEEP)).toNanos();
            inHome.forEach(
                    path,
                    name -> visitor.accept(new TrashedName(
                            name.item().toBuilder()
                                    .setExpiresNanos(name.item().getRemovedNanos() + keepNanos)
                                    .build(),
                            name.moved())));
        }
    }

    /** Returns how many names stay that the user can see. */
    long empty(ClusterPath path, boolean onlyOwn) throws IOException {
        long[] left = {0};
        if (kept.isAvailable()) {
            kept.list(path, false, items -> {
                List<TrashItem> doomed = items.stream()
                        .filter(item -> onlyOwn ? item.getUid() == uid : item.getMayTake())
                        .toList();
                kept.delete(path, doomed);
                left[0] += items.size() - doomed.size();
            });
        }
        Trash inHome = inHome();
        if (inHome != null) {
            inHome.delete(path);
        }
        return left[0];
    }

    private @Nullable Trash inHome() throws FsException {
        try {
            return new Home(files, UserNames.user(uid), uid).existingTrash();
        } catch (FsException e) {
            // A home that the user cannot use holds nothing that they have removed.
            if (e.code() != Code.EACCES && e.code() != Code.EPERM && e.code() != Code.ENOTDIR) {
                throw e;
            }
            return null;
        }
    }

    @Override
    public void close() throws FsException {
        client.close();
    }
}
