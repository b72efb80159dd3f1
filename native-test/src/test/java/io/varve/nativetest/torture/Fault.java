package io.varve.nativetest.torture;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** The kinds of fault. Each round has one main fault, plus some background faults that no writer should notice. */
enum Fault {
    KILL_LEADER(Target.META, 2, 3),
    FREEZE_LEADER(Target.META, 1, 10),
    POWER_CUT_LEADER(Target.META, 1, 3),
    ISOLATE_LEADER(Target.META, 1, 10),
    CUT_LEADER_FROM_FOLLOWERS(Target.META, 1, 10),
    ISOLATE_LEADER_WITH_CLIENT(Target.META, 1, 10),
    KILL_LEADER_AND_CLIENT(Target.META, 1, 10),
    KILL_FOLLOWER(Target.META, 1, 3),
    FILL_META_DISK(Target.META, 1, 0),
    KILL_REPLICA(Target.CHUNK, 3, 3),
    FREEZE_REPLICA(Target.CHUNK, 3, 10),
    POWER_CUT_REPLICA(Target.CHUNK, 2, 3),
    ISOLATE_REPLICA(Target.CHUNK, 3, 10),
    FAIL_CHUNK_DISK(Target.CHUNK, 1, 3),
    FILL_CHUNK_DISK(Target.CHUNK, 4, 0),
    ROT_EVERY_COPY(Target.CHUNK, 2, 0),
    KILL_CLIENT(Target.CLIENT, 1, 10),
    FREEZE_CLIENT(Target.CLIENT, 1, 10),
    LOSE_REPLIES(Target.CLIENT, 6, 0),
    POWER_CUT_ALL(Target.ALL, 1, 0),
    FLIP_BYTE(Target.META, 0, 0),
    FREEZE_FOLLOWER(Target.META, 0, 0),
    ISOLATE_FOLLOWER(Target.META, 0, 0);

    enum Target {
        META(Rig.META),
        CHUNK(Rig.CHUNK),
        CLIENT(List.of()),
        ALL(Rig.SERVERS);

        /** The servers that must have recovered from earlier rounds before this fault is injected. */
        final ImmutableList<String> servers;

        Target(List<String> servers) {
            this.servers = ImmutableList.copyOf(servers);
        }
    }

    final Target target;
    /** How often it is the main fault in each pass through all kinds. */
    final int weight;
    /** The longest that a writer should be held up; zero where nothing is promised. */
    final int targetSeconds;

    Fault(Target target, int weight, int targetSeconds) {
        this.target = target;
        this.weight = weight;
        this.targetSeconds = targetSeconds;
    }

    boolean harmsClient() {
        return this == KILL_CLIENT
                || this == FREEZE_CLIENT
                || this == KILL_LEADER_AND_CLIENT
                || this == ISOLATE_LEADER_WITH_CLIENT;
    }

    String label() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    static Fault ofLabel(String label) {
        return Stream.of(values())
                .filter(fault -> fault.label().equalsIgnoreCase(label))
                .findAny()
                .orElseThrow(() -> new IllegalArgumentException("There is no fault '%s'; the kinds are %s."
                        .formatted(label, Stream.of(values()).map(Fault::label).toList())));
    }
}
