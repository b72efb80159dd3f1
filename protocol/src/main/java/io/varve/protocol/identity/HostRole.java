package io.varve.protocol.identity;

import com.google.common.base.Ascii;
import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Sets;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.EnumSet;
import java.util.Set;
import java.util.stream.Collectors;

/** A kind of server that a host's certificate allows it to run. Their bits are stored. */
public enum HostRole {
    META(1),
    CHUNK(2),
    COMPUTE(4),
    WEB(8);

    public static final ImmutableSet<HostRole> ALL = Sets.immutableEnumSet(EnumSet.allOf(HostRole.class));

    private final int bit;

    HostRole(int bit) {
        this.bit = bit;
    }

    public static int mask(Set<HostRole> roles) {
        return roles.stream().mapToInt(role -> role.bit).sum();
    }

    public static Set<HostRole> ofMask(int mask) {
        return ALL.stream().filter(role -> (mask & role.bit) != 0).collect(Sets.toImmutableEnumSet());
    }

    /** Reads names with commas between them, or "none". */
    public static Set<HostRole> parse(String text) throws FsException {
        Set<HostRole> chosen = EnumSet.noneOf(HostRole.class);
        for (String word : Splitter.on(',').trimResults().omitEmptyStrings().split(Ascii.toLowerCase(text))) {
            if (!word.equals("none")) {
                chosen.add(ALL.stream()
                        .filter(role -> word.equals(role.word()) || word.equals(role.word() + "-server"))
                        .findFirst()
                        .orElseThrow(() -> FsException.of(
                                Code.EINVAL,
                                "There is no role '%s'; the roles are meta, chunk, compute and web.",
                                word)));
            }
        }
        return chosen;
    }

    /** As {@link #parse} reads them. */
    public static String spell(Set<HostRole> roles) {
        return roles.isEmpty()
                ? "none"
                : roles.stream().sorted().map(HostRole::word).collect(Collectors.joining(","));
    }

    /** Those that the configuration has servers for. A section without a data folder describes another host's. */
    public static Set<HostRole> configured(Config config) throws FsException {
        Set<HostRole> roles = EnumSet.noneOf(HostRole.class);
        for (String section : config.sectionNames()) {
            if (config.section(section).written(Setting.DATA) != null) {
                ALL.stream()
                        .filter(role -> section.startsWith(role.word() + "-"))
                        .forEach(roles::add);
            }
        }
        return roles;
    }

    public String word() {
        return Ascii.toLowerCase(name());
    }
}
