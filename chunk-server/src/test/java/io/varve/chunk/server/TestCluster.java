package io.varve.chunk.server;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.RangeSet;
import com.google.common.util.concurrent.Uninterruptibles;
import io.netty.buffer.Unpooled;
import io.varve.chunk.store.Frames;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Daemon;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.Signer;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Append;
import io.varve.protocol.wire.AssembleCopy;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Check;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.DropCopy;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.FetchCopy;
import io.varve.protocol.wire.ListCopies;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Range;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.ReadReply;
import io.varve.protocol.wire.SealCopy;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.Source;
import io.varve.protocol.wire.TrimCopy;
import io.varve.protocol.wire.VerifyCopy;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Real chunk servers in this process, on loopback, with a fake leader and a client that makes its own tokens. */
final class TestCluster implements AutoCloseable {
    static final Signer SIGNER = new Signer(FakeLeader.SECRET);
    static final Duration LIMIT = Duration.ofSeconds(20);

    final Config config;
    final FakeLeader leader;
    private final Path folder;
    private final Transport transport;
    private final ConnectionPool connections;
    private final List<Node> nodes = new ArrayList<>();
    private final Set<Integer> ports = new HashSet<>();
    private final AtomicLong lastChunk = new AtomicLong();

    TestCluster(Path folder, boolean localSockets) throws IOException {
        this.folder = folder;
        UUID id = UUID.randomUUID();
        CertificateAuthority.create(folder.resolve("keys"), id).issueNode("test", folder.resolve("keys/node.p12"));
        String leaderAddress = freeAddress();
        String sections =
                IntStream.range(0, 30).mapToObj(i -> "[chunk-" + i + "]\n").collect(Collectors.joining());
        config = Config.load(Files.writeString(
                folder.resolve("varve.conf"),
                "cluster-id = %s\nmeta-servers = %s\nlocal-sockets = %s\nhost = here\n%s"
                        .formatted(id, leaderAddress, localSockets, sections)));
        transport = new Transport(config);
        connections = new ConnectionPool(transport);
        leader = new FakeLeader(transport, leaderAddress);
    }

    /** A server that has not been started, with these data folders or else one of its own. */
    Node node(Path... disks) throws IOException {
        String name = "chunk-" + nodes.size();
        String data = disks.length == 0
                ? name
                : Arrays.stream(disks).map(Path::toString).collect(Collectors.joining(","));
        nodes.add(new Node(
                config.section(name).with(Setting.LISTEN, freeAddress()).with(Setting.DATA, data)));
        return nodes.get(nodes.size() - 1);
    }

    long newChunk() {
        return lastChunk.incrementAndGet();
    }

    static long soon() {
        return FakeLeader.nowMillis() + Duration.ofMinutes(10).toMillis();
    }

    static ChunkToken writeToken(long chunk, Node... pipeline) {
        return SIGNER.writeToken(
                chunk, 1 << 27, Arrays.stream(pipeline).map(node -> node.server).toList(), soon());
    }

    static Source source(long chunk, long from, long to, Node... holders) {
        return Source.newBuilder()
                .setToken(SIGNER.token(chunk, from, to, soon()))
                .addAllServers(Arrays.stream(holders).map(node -> node.server).toList())
                .build();
    }

    static ChunkRequest append(ChunkToken token, long offset, byte[] frame, boolean sync) {
        return ChunkRequest.newBuilder()
                .setAppend(Append.newBuilder()
                        .setToken(token.toByteString())
                        .setOffset(offset)
                        .addAllChecksums(Frames.checksums(frame))
                        .setSync(sync))
                .build();
    }

    /** Writes a new chunk, with all its frames in flight at once. */
    long write(byte[] content, int frameBytes, Node... pipeline) throws FsException {
        long chunk = newChunk();
        Waits.await(send(writeToken(chunk, pipeline), content, frameBytes, pipeline[0]));
        return chunk;
    }

    CompletableFuture<Void> send(ChunkToken token, byte[] content, int frameBytes, Node first) throws FsException {
        List<CompletableFuture<?>> answers = new ArrayList<>();
        for (int offset = 0; offset < content.length; offset += frameBytes) {
            byte[] frame = Arrays.copyOfRange(content, offset, Math.min(content.length, offset + frameBytes));
            answers.add(first.send(append(token, offset, frame, offset + frame.length == content.length), frame));
        }
        return CompletableFuture.allOf(answers.toArray(CompletableFuture<?>[]::new));
    }

    /** Connects under a user's certificate. The caller closes it. */
    Transport asUser(int uid) throws IOException {
        CertificateAuthority.open(folder.resolve("keys"))
                .issueUser(Caller.newBuilder().setUid(uid).setGid(uid).build(), folder.resolve("keys/user.p12"));
        return new Transport(config.with(Setting.CREDENTIAL, "keys/user.p12").with(Setting.LOCAL_SOCKETS, "false"));
    }

    static void eventually(String what, BooleanSupplier condition) {
        long deadline = System.nanoTime() + LIMIT.toNanos();
        while (!condition.getAsBoolean()) {
            assertThat(System.nanoTime() - deadline).as("waiting until " + what).isNegative();
            Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(5));
        }
    }

    @Override
    public void close() throws IOException {
        for (Node node : nodes) {
            node.stop();
        }
        leader.close();
        transport.close();
    }

    /** Never the port of a server that is stopped for the moment. */
    private String freeAddress() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return ports.add(socket.getLocalPort()) ? "127.0.0.1:" + socket.getLocalPort() : freeAddress();
        }
    }

    final class Node {
        Config config;
        Daemon daemon;
        Server server;

        private Node(Config config) {
            this.config = config;
        }

        Node start() throws IOException {
            leader.forget(config.name());
            daemon = ChunkServer.start(config);
            eventually("it registers", () -> registration() != null);
            server = registration().latest().getServer();
            return this;
        }

        void stop() throws IOException {
            if (daemon != null) {
                Connection used = connections
                        .get(config.get(Setting.LISTEN), 0)
                        .exceptionally(down -> null)
                        .join();
                daemon.close();
                daemon = null;
                eventually("the client sees it go", () -> used == null || !used.isOpen());
            }
        }

        Node restart() throws IOException {
            stop();
            return start();
        }

        FakeLeader.Registration registration() {
            return leader.registration(config.name());
        }

        Connection connection() throws FsException {
            return Waits.await(connections.get(server.getAddress(), 0));
        }

        CompletableFuture<Reply<Empty>> send(ChunkRequest request, byte[] payload) throws FsException {
            return connection().exchange(request, Unpooled.wrappedBuffer(payload), Empty.parser(), LIMIT);
        }

        Reply<ReadReply> read(Read.Builder read) throws FsException {
            return Waits.await(connection()
                    .exchange(
                            ChunkRequest.newBuilder().setRead(read).build(),
                            Unpooled.EMPTY_BUFFER,
                            ReadReply.parser(),
                            LIMIT));
        }

        byte[] read(long chunk, long offset, int length) throws FsException {
            ByteBuffer bytes = ByteBuffer.allocate(length);
            while (bytes.hasRemaining()) {
                long at = offset + bytes.position();
                int step = Math.min(bytes.remaining(), Checksums.MAX_FRAME_BYTES);
                ChunkToken token = SIGNER.token(chunk, at, at + step, soon());
                bytes.put(Frames.verified(
                        read(Read.newBuilder().setToken(token).setOffset(at).setLength(step)), at, step));
            }
            return bytes.array();
        }

        void check(long chunk, long from, long to) throws FsException {
            Check.Builder check = Check.newBuilder().setToken(SIGNER.token(chunk, from, to, soon()));
            Waits.await(send(ChunkRequest.newBuilder().setCheck(check).build(), new byte[0]));
        }

        CompletableFuture<Empty> begin(Order.Builder order) {
            return registration().connection().call(order.build(), Empty.parser(), LIMIT);
        }

        void seal(long chunk, long length) throws FsException {
            Waits.await(begin(Order.newBuilder()
                    .setSeal(SealCopy.newBuilder().setChunk(chunk).setLength(length))));
        }

        void drop(long chunk) throws FsException {
            Waits.await(begin(Order.newBuilder().setDrop(DropCopy.newBuilder().setChunk(chunk))));
        }

        void verify(long chunk, long length) throws FsException {
            Waits.await(begin(Order.newBuilder()
                    .setVerify(VerifyCopy.newBuilder().setChunk(chunk).setLength(length))));
        }

        void trim(long chunk, long length, long liveFrom, long liveTo) throws FsException {
            Range.Builder live = Range.newBuilder().setOffset(liveFrom).setLength(liveTo - liveFrom);
            Waits.await(begin(Order.newBuilder()
                    .setTrim(TrimCopy.newBuilder()
                            .setChunk(chunk)
                            .setLength(length)
                            .addLive(live))));
        }

        void fetch(Source source) throws FsException {
            Waits.await(begin(Order.newBuilder().setFetch(FetchCopy.newBuilder().setSource(source))));
        }

        Damage fetch(Source source, RangeSet<Long> lost) throws FsException {
            return damageFrom(Order.newBuilder()
                    .setFetch(FetchCopy.newBuilder().setSource(source).addAllLost(Ranges.toWire(lost))));
        }

        Damage examine(long chunk, long length) throws FsException {
            return damageFrom(Order.newBuilder()
                    .setVerify(VerifyCopy.newBuilder()
                            .setChunk(chunk)
                            .setLength(length)
                            .setListDamage(true)));
        }

        private Damage damageFrom(Order.Builder order) throws FsException {
            return Waits.await(registration().connection().call(order.build(), CopyList.parser(), LIMIT))
                    .getDamage();
        }

        void assemble(long chunk, Source... sources) throws FsException {
            Waits.await(begin(Order.newBuilder()
                    .setAssemble(AssembleCopy.newBuilder().setChunk(chunk).addAllSources(List.of(sources)))));
        }

        List<Copy> list(long after, int limit) throws FsException {
            Order order = Order.newBuilder()
                    .setList(ListCopies.newBuilder().setAfter(after).setLimit(limit))
                    .build();
            return Waits.await(registration().connection().call(order, CopyList.parser(), LIMIT))
                    .getCopiesList();
        }

        boolean hasReported(long chunk) {
            return registration().beats().stream()
                    .anyMatch(beat -> beat.getDamagedList().contains(chunk));
        }

        /** Null if there is none. */
        Path file(long chunk) throws IOException {
            for (Path disk : config.dataFolders()) {
                try (Stream<Path> files = Files.list(disk.resolve("chunks"))) {
                    Optional<Path> found = files.filter(file ->
                                    file.getFileName().toString().matches("%016x.*(open|sealed)".formatted(chunk)))
                            .findAny();
                    if (found.isPresent()) {
                        return found.get();
                    }
                }
            }
            return null;
        }
    }
}
