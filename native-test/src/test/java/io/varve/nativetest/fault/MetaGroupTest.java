package io.varve.nativetest.fault;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.meta.raft.RaftWire;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.TestProcess;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Lock;
import io.varve.protocol.wire.MetaServerStatus;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.SetXattr;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/**
 * A group of meta servers as it grows from one member and loses members. The mount's configuration names only the
 * first.
 */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class MetaGroupTest {
    private static final List<String> THREE = List.of("meta-1", "meta-2", "meta-3");

    private static Site site;

    private interface Disruption {
        void run() throws IOException;
    }

    @BeforeAll
    static void start() throws IOException {
        site = Site.start(1, "replication = 1");
    }

    @AfterAll
    static void stop() {
        site.close();
    }

    @Test
    @Order(1)
    void oneMemberGrowsToThreeUnderARunningWriter() throws IOException {
        unnoticedByAWriter(site, () -> {
            site.addMetaServer("meta-2");
            site.addMetaServer("meta-3");
            site.up();
        });

        awaitMembers(site, 3);
    }

    @Test
    @Order(2)
    void openFilesLocksAndAppendsOutliveTheLeader() throws IOException {
        try (Shell.Running holder = site.shell.start("""
                        echo nameless > gone; exec 3<gone 4>locked; rm gone; flock 4; echo holding
                        until [[ -e $SCRATCH/go-on ]]; do sleep 0.1; done
                        cat <&3; echo written >&4; sync locked""");
                VarveClient rival = site.cluster.connect()) {
            Await.until("the lock is held", () -> holder.soFar().text().contains("holding"));

            unnoticedByAWriter(site, () -> site.cluster.leader().kill());

            try (VarveFile file = rival.files().open(ClusterPath.of("/locked"), Access.READ_WRITE)) {
                Lock whole = Lock.newBuilder()
                        .setKind(Lock.Kind.EXCLUSIVE)
                        .setFlock(true)
                        .setLast(Long.MAX_VALUE)
                        .build();
                assertThatThrownBy(() -> file.lock(whole, false))
                        .isInstanceOfSatisfying(
                                FsException.class, e -> assertThat(e.code()).isEqualTo(Code.EAGAIN));
            }
            site.awaitProblem("Meta server .* is down");
            site.outside.ok("touch go-on");
            assertThat(holder.await().ok().lines()).containsExactly("holding", "nameless");
        }
        assertThat(site.shell.ok("cat locked")).isEqualTo("written\n");
    }

    @Test
    @Order(3)
    void aMemberIsReplacedByOneWithAnEmptyDisk() throws IOException {
        String dead = THREE.stream()
                .filter(name -> !site.process(name).isRunning())
                .findAny()
                .orElseThrow();
        site.outside.ok("rm -r \"$DIR\"/" + dead);

        unnoticedByAWriter(site, site::up);

        awaitMembers(site, 3);
    }

    @Test
    @Order(4)
    void aLeaderThatHasBeenCutOffServesNothingStale() throws IOException {
        TestProcess old = site.cluster.leader();
        List<TestProcess> others = THREE.stream()
                .filter(name -> !name.equals(old.name()))
                .map(site::process)
                .toList();
        ClusterPath path = ClusterPath.of("/made-later");
        try (VarveClient loyal = VarveClient.connect(site.cluster.config().with(Setting.CLUSTER_WAIT, "2s"))) {
            assertThat(loyal.files().findLink(path)).isNull();
            old.freeze();
            site.shell.ok("mkdir made-later");
            others.forEach(TestProcess::freeze);
            old.thaw();

            assertThatThrownBy(() -> loyal.files().findLink(path))
                    .isInstanceOfSatisfying(
                            FsException.class, e -> assertThat(e.code()).isEqualTo(Code.UNREACHABLE));

            others.forEach(TestProcess::thaw);
            Await.until("the client sees the change", () -> loyal.files().findLink(path) != null);
        }
        awaitMembers(site, 3);
    }

    @Test
    @Order(5)
    void aRevokedHostCannotGoOnSpeakingRaft() throws IOException {
        String join = site.outside.ok("varve admin invite --roles meta").strip().replace("sudo ", "");
        site.outside.ok(join + " --conf gone/varve.conf --name gone --address 127.0.0.9 --data gone/data --no-start");
        String member = site.cluster.address("meta-1");
        Config gone = Config.load(site.cluster.scratch().resolve("gone/varve.conf"));
        try (Transport transport = new Transport(gone.with(Setting.LOCAL_SOCKETS, "false"))) {
            Connection connection = Waits.await(transport.connect(member, Service.NONE));
            Waits.await(RaftWire.hello(connection));
            site.outside.ok("varve admin revoke gone");
            Await.until("it is cut off", () -> !connection.isOpen());
            assertThatThrownBy(() ->
                            Waits.await(transport.connect(member, Service.NONE).thenCompose(RaftWire::hello)))
                    .isInstanceOf(FsException.class);
        }
    }

    @Test
    @Order(5)
    void aUserCannotSpeakRaft() throws IOException {
        String join = site.outside.ok("varve admin invite --user nobody").strip();
        site.outside.ok(join + " --conf user/varve.conf");
        Config user = Config.load(site.cluster.scratch().resolve("user/varve.conf"));
        try (Transport transport = new Transport(user.with(Setting.LOCAL_SOCKETS, "false"))) {
            Connection connection = Waits.await(transport.connect(site.cluster.address("meta-1"), Service.NONE));
            assertThatThrownBy(() -> Waits.await(RaftWire.hello(connection)))
                    .isInstanceOfSatisfying(
                            FsException.class, e -> assertThat(e.code()).isEqualTo(Code.EPERM));
        }
    }

    @Test
    @Order(6)
    void theLeaderItselfCanBeRemoved() throws IOException {
        TestProcess leader = site.cluster.leader();

        unnoticedByAWriter(
                site, () -> site.outside.ok("varve admin remove-meta " + site.cluster.address(leader.name())));

        awaitMembers(site, 2);
    }

    @Test
    @Tag("long")
    void aMemberThatMissedAPurgedLogIsSentACheckpoint() throws IOException {
        try (Site three = new Site("replication = 1")) {
            three.addChunkServers(1);
            three.found();
            three.addMetaServer("meta-2");
            three.addMetaServer("meta-3");
            three.up();
            three.shell.ok("touch tagged");
            String leader = three.cluster.leader().name();
            String absent = leader.equals("meta-3") ? "meta-2" : "meta-3";
            three.process(absent).kill();
            Shell raft = three.outside.cd(three.data(leader).resolve("raft"));
            String oldestSegment = raft.ok("ls -v */current | sed -n '/^log_/{s/inprogress_//;p;q}'")
                    .strip();
            try (VarveClient client = three.cluster.connect()) {
                Handle file = client.files().stat(ClusterPath.of("/tagged")).handle();
                for (int i = 0; i < 320; i++) {
                    client.files()
                            .fs()
                            .setXattr(SetXattr.newBuilder()
                                    .setName(Name.newBuilder()
                                            .setInode(file)
                                            .setName(ByteString.copyFromUtf8("user.large")))
                                    .setValue(ByteString.copyFromUtf8(
                                            "%05d".formatted(i).repeat(12_000)))
                                    .build());
                }
            }
            Await.until(
                    "the log is purged",
                    () -> !raft.ok("touch \"$MNT\"/tagged; ls */current").contains(oldestSegment + "-"));

            three.up();
            // With the leader gone, a change can commit only if the member that was absent has caught up.
            Await.until(
                    "it has the checkpoint",
                    () -> !three.outside
                            .cd(three.data(absent))
                            .ok("ls raft/*/sm")
                            .contains("checkpoint-0-1"));
            unnoticedByAWriter(three, () -> three.process(leader).kill());

            assertThat(three.shell.ok("getfattr --only-values -n user.large tagged"))
                    .isEqualTo("00319".repeat(12_000));
        }
    }

    @Test
    @Tag("long")
    void fiveMembersCarryOnWithoutTwo() throws IOException {
        try (Site large = Site.start(1, "replication = 1")) {
            unnoticedByAWriter(large, () -> {
                for (int number = 2; number <= 5; number++) {
                    large.addMetaServer("meta-" + number);
                }
                large.up();
                awaitMembers(large, 5);
                large.cluster.leader().kill();
                large.cluster.leader().kill();
            });

            large.up();
            awaitMembers(large, 5);
        }
    }

    @Test
    @Tag("long")
    void aNewLeaderWaitsOnlyForClientsThatMayStillBeCaching() throws IOException, InterruptedException {
        try (Site lone = Site.start(1, "replication = 1")) {
            TestProcess mount = lone.process("mount");
            TestProcess meta = lone.process("meta-1");
            mount.freeze();
            meta.restart();
            assertThat(lone.cluster.status().getProblemsList()).anyMatch(problem -> problem.startsWith("Changes wait"));
            lone.awaitHealthy();
            Thread.sleep(1000);

            meta.restart();
            assertThat(lone.cluster.status().getProblemsList())
                    .noneMatch(problem -> problem.startsWith("Changes wait"));

            mount.thaw();
            lone.shell.ok("mkdir cached");
            mount.freeze();
            meta.restart();
            assertThat(lone.cluster.status().getProblemsList()).anyMatch(problem -> problem.startsWith("Changes wait"));

            // The mount was frozen, with its connection open, for longer than its leases last.
            mount.thaw();
            lone.shell.ok("mkdir cached-again");
            mount.freeze();
            Thread.sleep(Limits.LEASE.plusSeconds(3).toMillis());
            meta.restart();
            assertThat(lone.cluster.status().getProblemsList())
                    .noneMatch(problem -> problem.startsWith("Changes wait"));
        }
    }

    /**
     * Runs the fault while a shell appends numbered lines and makes a directory for each. The shell must see no error,
     * and each line must appear once.
     */
    private static void unnoticedByAWriter(Site at, Disruption disruption) throws IOException {
        Shell shell = at.shell.cd(at.cluster.mnt().resolve(at.cluster.newDirectory()));
        at.outside.ok("rm -f enough");
        try (Shell.Running writer = shell.start("""
                exec 3>>lines
                for ((i = 1; ; i++)); do
                  [[ ! -e $SCRATCH/enough ]] || last=1
                  echo $i >&3; mkdir $i; sync lines; echo $i
                  [[ ! $last ]] || break
                  sleep 0.02
                done""")) {
            Await.until("the writer is at work", () -> !writer.soFar().text().isEmpty());
            disruption.run();
            at.outside.ok("touch enough");

            String acknowledged = writer.await().ok().text();
            assertThat(shell.ok("cat lines")).isEqualTo(acknowledged);
            assertThat(shell.ok("ls -v")).isEqualTo(acknowledged + "lines\n");
        }
    }

    private static void awaitMembers(Site at, int count) {
        at.await(
                count + " members are up",
                status -> assertThat(status.getMetaServersList()).hasSize(count).allMatch(MetaServerStatus::getUp));
    }
}
