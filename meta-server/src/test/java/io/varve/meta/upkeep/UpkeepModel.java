package io.varve.meta.upkeep;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.EnumMultiset;
import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Multiset;
import com.google.common.collect.RangeSet;
import io.varve.meta.apply.CommandLog;
import io.varve.meta.apply.Machine;
import io.varve.meta.apply.Outcome;
import io.varve.meta.state.FrozenState;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.NewChunk;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Allocate;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.FetchCopy;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.HistoryMark;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Server;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** The real state machine and upkeep, with simulated chunk servers, network and clock. A seed decides everything. */
final class UpkeepModel implements AutoCloseable {
    static final long CHUNK_BYTES = 128 << 20;
    static final ImmutableRangeSet<Long> WHOLE = Ranges.between(0, CHUNK_BYTES);
    private static final long TICK_NANOS = Duration.ofMillis(250).toNanos();
    private static final int TICKS_PER_HEARTBEAT = 4;

    final Machine machine = new Machine();
    final Map<Long, Box> boxes = new TreeMap<>();
    final Random random;
    Upkeep upkeep;
    long now;
    long ticks;
    /** The chunks in the order in which copies of them were asked for. */
    final List<Long> fetched = new ArrayList<>();

    final Multiset<Order.OpCase> orders = EnumMultiset.create(Order.OpCase.class);

    private final PriorityQueue<Event> events =
            new PriorityQueue<>(Comparator.comparingLong(Event::at).thenComparingLong(Event::order));
    private long eventsMade;
    private int leader;
    private final Map<Long, Long> fileByChunk = new HashMap<>();

    private record Event(long at, long order, Runnable action) {}

    /** A chunk server: for each copy on its disk, the bytes that are bad. */
    final class Box {
        final Server server;
        final long capacity;
        final NavigableMap<Long, ImmutableRangeSet<Long>> copies = new TreeMap<>();
        /** The copies that it knows to be damaged. */
        final Set<Long> flagged = new TreeSet<>();

        HistoryMark mark = HistoryMark.getDefaultInstance();
        boolean up = true;
        /** Its orders to fetch or trim all fail. */
        boolean refusing;

        private final Set<Long> unreported = new TreeSet<>();
        private Wire wire;

        Box(Server server, long capacity) {
            this.server = server;
            this.capacity = capacity;
        }

        void stop() {
            up = false;
            disconnect();
        }

        void rot(long chunk, RangeSet<Long> bytes) {
            copies.computeIfPresent(chunk, (id, bad) -> bad.union(bytes));
        }

        /** Finds and reports all its damage. */
        void scrub() {
            copies.keySet().forEach(this::notice);
        }

        private void notice(long id) {
            if (!copies.get(id).isEmpty()) {
                flagged.add(id);
                unreported.add(id);
            }
        }

        private void disconnect() {
            if (wire != null) {
                wire.close();
            }
        }

        private void beat() {
            wire = wire != null && wire.open ? wire : new Wire(this);
            long stored = copies.size() * CHUNK_BYTES;
            upkeep.heartbeat(
                    Heartbeat.newBuilder()
                            .setServer(server)
                            .setMark(mark)
                            .addAllDamaged(unreported)
                            .setStoredBytes(stored)
                            .setFreeBytes(capacity - stored)
                            .build(),
                    wire,
                    reply -> mark = reply.getMark());
            unreported.clear();
        }

        private CopyList obey(Order order) throws FsException {
            if (refusing && (order.hasFetch() || order.hasTrim())) {
                throw FsException.of(Code.EIO, "The disk gave an error.");
            }
            CopyList.Builder list = CopyList.newBuilder();
            switch (order.getOpCase()) {
                case LIST ->
                    copies.tailMap(order.getList().getAfter(), false).keySet().stream()
                            .limit(order.getList().getLimit())
                            .forEach(id -> list.addCopies(Copy.newBuilder()
                                    .setChunk(id)
                                    .setLength(CHUNK_BYTES)
                                    .setDamaged(flagged.contains(id))
                                    .setSealed(true)));
                case FETCH -> list.setDamage(fetch(order.getFetch()));
                case VERIFY -> {
                    long id = order.getVerify().getChunk();
                    list.setDamage(keep(id, require(id)));
                }
                case TRIM -> {
                    long id = order.getTrim().getChunk();
                    ImmutableRangeSet<Long> left = require(id)
                            .intersection(Ranges.fromWire(order.getTrim().getLiveList()));
                    if (!left.equals(require(id))) {
                        list.setDamage(keep(id, left));
                    }
                }
                case DROP -> {
                    long id = order.getDrop().getChunk();
                    RangeSet<Long> before = lackedByAll(id);
                    copies.remove(id);
                    flagged.remove(id);
                    if (machine.state.chunks.find(id) != null) {
                        assertThat(lackedByAll(id))
                                .as("what no copy has after a drop")
                                .isEqualTo(before);
                    }
                }
                default -> {}
            }
            return list.build();
        }

        private Damage fetch(FetchCopy order) throws FsException {
            long id = order.getSource().getToken().getChunk();
            ImmutableRangeSet<Long> lost =
                    Ranges.fromWire(order.getLostList()).intersection(copies.getOrDefault(id, WHOLE));
            ImmutableRangeSet<Long> lacking = WHOLE;
            for (Server server : order.getSource().getServersList()) {
                Box source = boxes.get(server.getId());
                if (source.up && source.copies.containsKey(id)) {
                    lacking = lacking.intersection(source.copies.get(id));
                    if (!lost.enclosesAll(lacking)) {
                        source.notice(id);
                    }
                }
            }
            if (!lost.enclosesAll(lacking)) {
                throw FsException.of(Code.CHUNK_DAMAGED, "No source has it.");
            }
            return keep(id, lost);
        }

        private Damage keep(long id, ImmutableRangeSet<Long> bad) {
            copies.put(id, bad);
            if (bad.isEmpty()) {
                flagged.remove(id);
            } else {
                flagged.add(id);
            }
            return Damage.newBuilder().addAllBad(Ranges.toWire(bad)).build();
        }

        private ImmutableRangeSet<Long> require(long id) throws FsException {
            if (!copies.containsKey(id)) {
                throw FsException.of(Code.CHUNK_ABSENT, "There is no copy.");
            }
            return copies.get(id);
        }
    }

    private final class Wire implements OrderLink {
        private final Box box;
        private boolean open = true;

        Wire(Box box) {
            this.box = box;
        }

        @Override
        public CompletableFuture<CopyList> send(Order order) {
            CompletableFuture<CopyList> answer = new CompletableFuture<>();
            orders.add(order.getOpCase());
            if (order.hasFetch()) {
                fetched.add(order.getFetch().getSource().getToken().getChunk());
            }
            after(1 + random.nextInt(order.hasFetch() || order.hasVerify() ? 2000 : 20), () -> {
                try {
                    if (!open) {
                        throw FsException.of(Code.UNREACHABLE, "The connection has closed.");
                    }
                    CopyList result = box.obey(order);
                    after(1 + random.nextInt(20), () -> answer.complete(result));
                } catch (FsException e) {
                    answer.completeExceptionally(e);
                }
            });
            return answer;
        }

        @Override
        public boolean isOpen() {
            return open;
        }

        @Override
        public void close() {
            open = false;
        }
    }

    UpkeepModel(long seed) {
        random = new Random(seed);
        electLeader();
    }

    /** A server with an empty disk takes the place and the address of this one. */
    void replaceDisk(Box old) {
        old.stop();
        old.copies.clear();
        long id = boxes.size() + 1L;
        boxes.put(id, new Box(old.server.toBuilder().setId(id).build(), old.capacity));
    }

    Box addServer(String rack, long capacityInChunks) {
        long id = boxes.size() + 1L;
        Server server = Server.newBuilder()
                .setId(id)
                .setName("s" + id)
                .setAddress("s" + id + ":1")
                .setHost("h" + id)
                .setRack(rack)
                .build();
        boxes.put(id, new Box(server, capacityInChunks * CHUNK_BYTES));
        return boxes.get(id);
    }

    /** All that the old leader knew, or had under way, is lost. */
    void electLeader() {
        int self = ++leader;
        boxes.values().forEach(Box::disconnect);
        machine.apply(Command.newBuilder().setBeginIncarnation(100 + self));
        Executor locked = task -> after(0, () -> {
            if (leader == self) {
                task.run();
            }
        });
        CommandLog log = (command, whenApplied) -> after(
                2,
                () -> locked.execute(() -> {
                    Outcome outcome = machine.apply(command);
                    machine.log.clear();
                    whenApplied.accept(outcome);
                }));
        Surveyor surveyor = new Surveyor() {
            @Override
            public <T> CompletableFuture<T> withFrozenState(Reading<T> reading) {
                try (FrozenState frozen = machine.state.freeze(this)) {
                    return CompletableFuture.completedFuture(reading.read(frozen));
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            }
        };
        Settings settings = new Settings(3, CHUNK_BYTES, Duration.ofSeconds(30));
        upkeep = new Upkeep(
                new LeaderContext(machine.state, log, settings, () -> now, () -> now / 1_000_000, random, locked),
                surveyor);
    }

    /** Writes a file of one chunk, and returns the chunk. */
    long write() throws FsException {
        NewChunk place = upkeep.place(Allocate.getDefaultInstance());
        long chunk = machine.allocate(place);
        place.getCopiesList().forEach(server -> boxes.get(server).copies.put(chunk, ImmutableRangeSet.of()));
        long file = machine.make(Limits.ROOT_INODE, "f" + fileByChunk.size(), Modes.REGULAR | 0644);
        fileByChunk.put(chunk, file);
        machine.change(Machine.commit(file, 0, CHUNK_BYTES, chunk, 0));
        machine.change(MetaRequest.newBuilder().setSeal(chunk));
        return chunk;
    }

    long fileOf(long chunk) {
        return fileByChunk.get(chunk);
    }

    void runUntilNoOrderIsUnderWay() {
        while (!events.isEmpty()) {
            run(Duration.ofNanos(TICK_NANOS));
        }
    }

    void run(Duration length) {
        for (long end = now + length.toNanos(); now < end; ticks++) {
            long next = now + TICK_NANOS;
            boxes.values().stream()
                    .filter(box -> box.up && (box.server.getId() + ticks) % TICKS_PER_HEARTBEAT == 0)
                    .forEach(Box::beat);
            upkeep.tick();
            while (!events.isEmpty() && events.peek().at() <= next) {
                Event event = events.remove();
                now = event.at();
                event.action().run();
            }
            now = next;
        }
    }

    /** For each chunk, the servers that are up and really hold a sound copy. */
    Map<Long, List<Server>> soundCopies() {
        Map<Long, List<Server>> holders = new HashMap<>();
        boxes.values().stream()
                .filter(box -> box.up)
                .forEach(box -> box.copies.forEach((id, bad) -> {
                    if (bad.isEmpty()) {
                        holders.computeIfAbsent(id, none -> new ArrayList<>()).add(box.server);
                    }
                }));
        return holders;
    }

    /** The bytes that are bad in every copy that exists, on servers that are up or not. */
    ImmutableRangeSet<Long> lackedByAll(long chunk) {
        return boxes.values().stream()
                .map(box -> box.copies.getOrDefault(chunk, WHOLE))
                .reduce(WHOLE, ImmutableRangeSet::intersection);
    }

    List<Box> holders(long chunk) {
        return boxes.values().stream()
                .filter(box -> box.copies.containsKey(chunk))
                .toList();
    }

    ClusterStatus status() {
        ClusterStatus.Builder status = ClusterStatus.newBuilder();
        upkeep.report(status);
        return status.build();
    }

    @Override
    public void close() {
        machine.close();
    }

    private void after(long millis, Runnable action) {
        events.add(new Event(now + TimeUnit.MILLISECONDS.toNanos(millis), eventsMade++, action));
    }
}
