package io.varve.protocol.meta;

import com.google.common.base.Strings;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Software;

/**
 * The cluster's feature level decides what may be stored, and what a logged request does. An upgraded cluster keeps its
 * level, and so can go back to the previous release, until an admin finishes the upgrade.
 */
public final class FeatureLevel {
    public static final int FIRST = 1;
    /** See the table in docs/deploy.md. */
    public static final int SECOND = 2;

    public static final int HIGHEST = SECOND;

    /** What this process tells its peers. */
    public static final Software OWN = Software.newBuilder()
            .setVersion(Strings.nullToEmpty(FeatureLevel.class.getPackage().getImplementationVersion()))
            .setHighestLevel(HIGHEST)
            .build();

    private FeatureLevel() {}

    /** Decodes a stored or received level, in which level 1 is an unset field. */
    public static int of(int field) {
        return Math.max(FIRST, field);
    }

    public static void require(int current, int needed, String feature) throws FsException {
        if (current < needed) {
            throw FsException.of(
                    Code.EOPNOTSUPP,
                    "%s needs feature level %d, and the cluster is at %d; upgrade every server, then run 'varve admin"
                            + " upgrade finish'.",
                    feature,
                    needed,
                    current);
        }
    }

    /** Refuses a server that could misread what the cluster now stores. */
    public static void requireSupport(Software software, int current, String server) throws FsException {
        if (of(software.getHighestLevel()) < current) {
            throw FsException.of(
                    Code.EACCES,
                    "%s runs a release that is too old for this cluster, which is at feature level %d; upgrade it.",
                    server,
                    current);
        }
    }
}
