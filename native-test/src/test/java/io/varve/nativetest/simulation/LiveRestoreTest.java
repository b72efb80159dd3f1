package io.varve.nativetest.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.varve.client.core.AsyncFs;
import io.varve.client.core.AsyncTreeRemoval;
import io.varve.client.diff.Node;
import io.varve.client.diff.TreeUpdate;
import io.varve.client.diff.UpdateListener;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.PutOptions;
import io.varve.protocol.wire.RemoveTree;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A restore among other users: what they do meanwhile, what they can see, and what the caller may not do. */
class LiveRestoreTest {
    private static final Caller ROOT = Caller.getDefaultInstance();
    private static final Caller USER =
            Caller.newBuilder().setUid(1000).setGid(1000).addGroups(50).build();

    private final QuietCluster cluster = new QuietCluster(1);
    private final AsyncFs fs = cluster.client.fs;
    private final Stat top = cluster.directory(ClientWorkload.ROOT, "top", USER);
    private final List<String> refusals = new ArrayList<>();
    private Stat wanted;
    private Consumer<Node> onUpdated = node -> {};

    @AfterEach
    void stop() {
        cluster.close();
    }

    @Test
    void aDirectoryThatAnotherHasMadeOrSwappedInMeanwhileGetsNothing() {
        for (String name : List.of("deleted", "swapped")) {
            file(cluster.directory(top.handle(), name, ROOT), "secret", 10);
        }
        wanted = cluster.snapshot(top);
        remove(top, "deleted");
        remove(find(top, "swapped"), "secret");
        Stat saved = cluster.snapshot(top);
        rename(top, "swapped", top, "away");
        List<Stat> theirs = List.of(
                cluster.directory(top.handle(), "deleted", USER), cluster.directory(top.handle(), "swapped", USER));

        restore(ROOT, saved);

        assertThat(theirs)
                .allSatisfy(directory -> assertThat(present(directory)).isEqualTo(directory.attributes()));
        assertThat(refusals).contains(changed("deleted"), changed("swapped"));
    }

    @Test
    void permissionsAreNarrowedBeforeOldContentComesBack() {
        Stat directory = chmod(cluster.directory(top.handle(), "d", ROOT), 0700);
        file(directory, "key", 10);
        Stat conf = chmod(file(top, "conf", 10), 0600);
        wanted = cluster.snapshot(top);
        remove(chmod(directory, 0755), "key");
        set(conf, SetAttributes.newBuilder().setMode(0644).setSize(0));
        // The quota refuses the file's bytes, which shows its mode at that step.
        set(top, SetAttributes.newBuilder().setByteQuota(30));
        Stat saved = cluster.snapshot(top);
        onUpdated = node -> {
            throw new IllegalStateException("killed");
        };

        assertThat(cluster.attempt(update(ROOT, saved)::run).failure()).hasMessageContaining("killed");
        assertThat(find(directory, "key").size()).isEqualTo(10);
        assertThat(present(directory).getMode() & 0777).isEqualTo(0700);

        onUpdated = node -> {};
        restore(ROOT, cluster.snapshot(top));
        assertThat(refusals).singleElement().asString().contains("/conf", "quota");
        assertThat(present(conf).getMode() & 0777).isEqualTo(0600);
    }

    @Test
    void aFileThatIsWrittenMeanwhileKeepsItsBytesAndGetsNoSetIdBits() {
        List<Stat> files = List.of(chmod(file(top, "tool", 10), 04755), file(top, "log", 10));
        wanted = cluster.snapshot(top);
        chmod(files.get(0), 0777);
        set(files.get(1), SetAttributes.newBuilder().setSize(5));
        Stat saved = cluster.snapshot(top);
        // Another client still holds these writes when the restore looks at the files.
        SimClient other =
                new SimClient(cluster.sim, cluster.client.process, ClientWorkload.UNDISTURBED, cluster.sim::now);
        cluster.call(waiter -> other.connect());
        for (Stat file : files) {
            cluster.call(waiter -> other.fs
                    .open(waiter, file.handle(), Access.WRITE)
                    .thenCompose(open -> open.write(waiter, 0, ByteBuffer.wrap(new byte[] {7}))));
        }

        restore(ROOT, saved);

        assertThat(refusals).containsExactlyInAnyOrder(changed("tool"), changed("log"));
        assertThat(present(files.get(0)).getMode() & Modes.PERMISSIONS).isEqualTo(0777);
        assertThat(present(files.get(1)).getSize()).isEqualTo(5);
    }

    @Test
    void aUserRestoresMostOfAQuotaButNeverMoreThanIt() {
        set(top, SetAttributes.newBuilder().setByteQuota(4000));
        set(file(top, "f", 1000), SetAttributes.newBuilder().setUid(1000).setGid(1000));
        wanted = cluster.snapshot(top);
        remove(top, "f");
        file(top, "f", 1000);

        restore(
                USER,
                cluster.call(waiter ->
                        TreeCopies.snapshot(cluster.client.core.as(() -> USER), waiter, top.handle(), name("undo"))));

        assertThat(refusals).isEmpty();
        assertThat(cluster.image(top)).isEqualTo(cluster.image(wanted));
        rename(top, "f", top, "g");
        Stat saved = cluster.snapshot(top);
        // Since it is hidden from the restore, g stays and f finds no room.
        rename(top, "g", top, "h");
        restore(USER, saved);
        assertThat(refusals).singleElement().asString().contains("quota");
        assertThat(cluster.image(top)).containsOnlyKeys(".", "./h");
    }

    @Test
    void anUnreadableDirectoryAndAnothersGroupStopNothingElse() {
        Stat hidden = file(chmod(cluster.directory(top.handle(), "closed", ROOT), 0700), "hidden", 1);
        set(file(top, "team", 1), SetAttributes.newBuilder().setGid(50).setMode(0660));
        set(file(top, "foreign", 1), SetAttributes.newBuilder().setGid(51).setMode(0664));
        wanted = cluster.snapshot(top);
        chmod(hidden, 0600);
        remove(top, "team");
        remove(top, "foreign");

        restore(USER, cluster.snapshot(top));

        assertThat(refusals).hasSize(3).contains("\"./closed\": Permission denied.");
        assertThat(cluster.image(top).get("./team")).startsWith("mode 100660 owner 1000:50 size 1");
        assertThat(cluster.image(top).get("./foreign")).startsWith("mode 100644 owner 1000:1000 size 1");
    }

    @Test
    void whatCannotBeMovedBackIsNotRemovedWithTheDirectoryThatItIsIn() {
        Stat docs = cluster.directory(top.handle(), "docs", USER);
        wanted = cluster.snapshot(top);
        Stat outer = cluster.directory(top.handle(), "outer", USER);
        Stat inner = cluster.directory(outer.handle(), "inner", USER);
        rename(top, "docs", inner, "docs");
        chmod(outer, 0600);

        restore(USER, cluster.snapshot(top));

        assertThat(refusals).contains("\"/outer/inner\": Permission denied.");
        assertThat(find(inner, "docs").inode()).isEqualTo(docs.inode());
    }

    @Test
    void aRestoreThatCannotBeginFailsAsAWhole() {
        file(top, "f", 1);
        wanted = cluster.snapshot(top);
        rename(top, "f", top, "g");
        set(top, SetAttributes.newBuilder().setNameQuota(2));

        assertThat(cluster.attempt(update(ROOT, cluster.snapshot(top))::run).failure())
                .hasMessageStartingWith("Cannot begin");
        assertThat(refusals).isEmpty();
    }

    private void restore(Caller caller, Stat saved) {
        cluster.call(update(caller, saved)::run);
    }

    private TreeUpdate update(Caller caller, Stat saved) {
        return TreeUpdate.cloning(cluster.client.core.as(() -> caller), saved, wanted, top, new UpdateListener() {
            @Override
            public void updated(Node node) {
                onUpdated.accept(node);
            }

            @Override
            public void refused(FsException failure) {
                refusals.add(failure.getMessage());
            }
        });
    }

    private static String changed(String name) {
        return "\"/" + name + "\": Another program has changed it meanwhile.";
    }

    private Stat file(Stat directory, String name, int bytes) {
        PutOptions options = PutOptions.newBuilder().setPermissions(0644).build();
        return cluster.call(waiter -> fs.put(waiter, directory, name(name), ByteBuffer.allocate(bytes), options));
    }

    private Stat find(Stat directory, String name) {
        return cluster.call(waiter -> fs.find(waiter, directory.handle(), name(name)))
                .orElseThrow();
    }

    private Attributes present(Stat inode) {
        return cluster.call(waiter -> fs.stat(waiter, inode.handle())).attributes();
    }

    private Stat chmod(Stat inode, int mode) {
        return set(inode, SetAttributes.newBuilder().setMode(mode));
    }

    private Stat set(Stat inode, SetAttributes.Builder change) {
        return cluster.call(waiter ->
                fs.setAttributes(waiter, change.setInode(inode.handle()).build()));
    }

    private void remove(Stat directory, String name) {
        RemoveTree tree = RemoveTree.newBuilder()
                .setTop(AsyncFs.name(directory.handle(), name(name)))
                .build();
        cluster.call(new AsyncTreeRemoval(fs, fs.session(), tree)::run);
    }

    private void rename(Stat from, String oldName, Stat to, String newName) {
        cluster.call(waiter ->
                fs.rename(waiter, from.handle(), name(oldName), to.handle(), name(newName), Rename.Mode.REPLACE));
    }

    private static ByteString name(String text) {
        return ByteString.copyFromUtf8(text);
    }
}
