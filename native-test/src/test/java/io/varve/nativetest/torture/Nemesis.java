package io.varve.nativetest.torture;

import com.google.common.util.concurrent.Uninterruptibles;
import io.varve.nativetest.fault.Rot;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;

/** Injects faults, a round at a time. A fault lasts until the clients make progress again despite it. */
final class Nemesis {
    /**
     * One round of faults.
     *
     * @param victim the client that was the target, whose own stalls and errors do not count, or ""
     */
    record Round(Fault fault, String victim, long start, long end) {}

    final List<Round> rounds = new ArrayList<>();
    final Map<Fault, Integer> counts = new EnumMap<>(Fault.class);
    final LostBlocks lostBlocks;
    final ColdFiles coldFiles;

    private final Rig rig;
    private final Random random;
    private final List<Fault> kinds;
    private final Deque<Fault> deck = new ArrayDeque<>();
    /** The copies whose flipped byte may not have been repaired yet, with their files' identities. */
    private final Map<Path, Object> flipped = new HashMap<>();

    private boolean metaRecovering;

    /** The targets of one round. All are drawn even if unused, so that a seed always gives the same sequence. */
    private record Victims(String leader, String follower, String replica, String client, long seed) {}

    /** The kinds are taken in turn; if there are none, all are, shuffled. */
    Nemesis(Rig rig, long seed, List<Fault> kinds) {
        this.rig = rig;
        this.kinds = kinds;
        random = new Random(seed);
        lostBlocks = new LostBlocks(rig);
        coldFiles = new ColdFiles(rig, seed);
    }

    int total() {
        return counts.values().stream().mapToInt(Integer::intValue).sum();
    }

    void round() throws IOException {
        coldFiles.change();
        Fault fault = draw();
        boolean harmsMeta = fault.target == Fault.Target.META || fault.target == Fault.Target.ALL;
        List<Fault> faults = new ArrayList<>(List.of(Fault.FLIP_BYTE));
        if (!harmsMeta && !metaRecovering) {
            rig.awaitUp(Rig.META);
            faults.add(pick(List.of(Fault.FREEZE_FOLLOWER, Fault.ISOLATE_FOLLOWER)));
        }
        faults.add(fault);
        metaRecovering = harmsMeta;
        String leader = rig.awaitUp(fault.target.servers);
        Victims victims = new Victims(
                leader, pick(without(Rig.META, leader)), pick(Rig.CHUNK), pick(Rig.CLIENTS), random.nextLong());
        String victim = fault.harmsClient() ? victims.client() : "";
        System.out.printf(
                "%tT %4d %s %s%n",
                System.currentTimeMillis(),
                total(),
                faults.stream().map(Fault::label).toList(),
                victims);

        long start = System.nanoTime();
        Deque<Runnable> cures = new ArrayDeque<>();
        for (Fault each : faults) {
            cures.push(inflict(each, victims));
            counts.merge(each, 1, Integer::sum);
        }
        if (fault == Fault.LOSE_REPLIES || fault == Fault.POWER_CUT_ALL) {
            Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(400));
        } else {
            rig.awaitProgress(without(Rig.CLIENTS, victim), false);
        }
        if (fault.target == Fault.Target.CHUNK) {
            coldFiles.check();
        }
        cures.forEach(Runnable::run);
        rig.awaitProgress(Rig.CLIENTS, true);
        rounds.add(new Round(fault, victim, start, System.nanoTime()));
    }

    /** Injects the fault, and returns the action that ends it. */
    private Runnable inflict(Fault fault, Victims victims) throws IOException {
        String leader = victims.leader();
        return switch (fault) {
            case KILL_LEADER -> kill(List.of(leader));
            case KILL_FOLLOWER -> kill(List.of(victims.follower()));
            case KILL_REPLICA -> kill(List.of(victims.replica()));
            case KILL_CLIENT -> kill(List.of(victims.client()));
            case KILL_LEADER_AND_CLIENT -> kill(List.of(leader, victims.client()));
            case FREEZE_LEADER -> freeze(leader);
            case FREEZE_FOLLOWER -> freeze(victims.follower());
            case FREEZE_REPLICA -> freeze(victims.replica());
            case FREEZE_CLIENT -> freeze(victims.client());
            case POWER_CUT_LEADER -> cutPower(List.of(leader));
            case POWER_CUT_REPLICA -> cutPower(List.of(victims.replica()));
            case POWER_CUT_ALL -> cutPower(Rig.SERVERS);
            case ISOLATE_LEADER -> rig.network.isolate(List.of(leader));
            case ISOLATE_FOLLOWER -> rig.network.isolate(List.of(victims.follower()));
            case ISOLATE_REPLICA -> rig.network.isolate(List.of(victims.replica()));
            case ISOLATE_LEADER_WITH_CLIENT -> rig.network.isolate(List.of(leader, victims.client()));
            case CUT_LEADER_FROM_FOLLOWERS -> rig.network.cut(List.of(leader), without(Rig.META, leader));
            case LOSE_REPLIES ->
                rig.network.loseReplies(
                        Rig.META,
                        Stream.concat(Rig.CLIENTS.stream(), Rig.MOUNTS.stream()).toList());
            case FILL_META_DISK -> fill(leader);
            case FILL_CHUNK_DISK -> fill(victims.replica());
            case FAIL_CHUNK_DISK -> failDisk(victims.replica());
            case ROT_EVERY_COPY -> {
                lostBlocks.loseOne(new Random(victims.seed()));
                yield () -> {};
            }
            case FLIP_BYTE -> flipByte(new Random(victims.seed()));
        };
    }

    private Runnable kill(List<String> names) {
        List<Machine> machines = names.stream().map(rig::machine).toList();
        machines.forEach(Machine::startKilling);
        machines.forEach(Machine::awaitExit);
        return () -> machines.forEach(Machine::start);
    }

    private Runnable freeze(String name) {
        rig.machine(name).signal("STOP");
        return () -> rig.machine(name).signal("CONT");
    }

    private Runnable cutPower(List<String> names) {
        Runnable restart = kill(names);
        names.forEach(name -> rig.disk(name).cutPower());
        return () -> {
            names.forEach(name -> rig.disk(name).remount());
            restart.run();
        };
    }

    /** The server runs on while every write and sync fails. */
    private Runnable failDisk(String name) {
        rig.disk(name).cutPower();
        return () -> {
            rig.machine(name).kill();
            rig.disk(name).remount();
            rig.machine(name).start();
        };
    }

    private Runnable fill(String name) {
        rig.disk(name).fill();
        return rig.disk(name)::unfill;
    }

    /**
     * A chunk is only ever corrupted on one server, chosen by its name, so that these flips never damage all its
     * copies. Nor do they damage two parts of one coded chunk, whose ids are consecutive.
     */
    private Runnable flipByte(Random dice) throws IOException {
        List<Path> copies = new ArrayList<>();
        for (String server : Rig.CHUNK) {
            Rot.sealedCopies(rig.disk(server).path()).stream()
                    .filter(copy -> rotsOn(copy).equals(server))
                    .forEach(copies::add);
        }
        Collections.shuffle(copies, dice);
        flipped.entrySet().removeIf(entry -> !entry.getValue().equals(identity(entry.getKey())));
        copies.removeIf(copy -> flipped.keySet().stream()
                .anyMatch(other -> !other.equals(copy) && Math.abs(idOf(other) - idOf(copy)) < Rig.CHUNK.size()));
        for (Path copy : copies) {
            try {
                Rot.flipByte(copy, dice.nextLong(Files.size(copy)));
                flipped.put(copy, identity(copy));
                return () -> {};
            } catch (NoSuchFileException reclaimed) {
                // That copy was just deleted; try the next.
            }
        }
        counts.merge(Fault.FLIP_BYTE, -1, Integer::sum);
        return () -> {};
    }

    private static Object identity(Path copy) {
        try {
            return Files.getAttribute(copy, "fileKey");
        } catch (IOException gone) {
            return new Object();
        }
    }

    private static long idOf(Path copy) {
        return Long.parseLong(copy.getFileName().toString(), 0, 16, 16);
    }

    private static String rotsOn(Path copy) {
        String name = copy.getFileName().toString();
        return Rig.CHUNK.get(Math.floorMod(name.substring(0, name.indexOf('.')).hashCode(), Rig.CHUNK.size()));
    }

    private Fault draw() {
        if (deck.isEmpty()) {
            List<Fault> all = new ArrayList<>();
            Stream.of(Fault.values()).forEach(fault -> all.addAll(Collections.nCopies(fault.weight, fault)));
            Collections.shuffle(all, random);
            deck.addAll(kinds.isEmpty() ? all : kinds);
        }
        return deck.remove();
    }

    private <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    private static List<String> without(List<String> names, String left) {
        return names.stream().filter(name -> !name.equals(left)).toList();
    }
}
