package io.varve.meta.state;

import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Code;
import java.nio.file.Path;
import java.util.EnumSet;
import java.util.Set;
import java.util.stream.Stream;

/** The state's tables. A checkpoint at feature level 1 has those up to the feed, in this order. */
public enum Section {
    INODES("inodes"),
    PAGES("pages"),
    CHUNKS("chunks"),
    VERSIONS("versions"),
    OLD_RECORDS("old-records"),
    FEED("feed"),
    TRASH("trash");

    final String storedName;

    Section(String storedName) {
        this.storedName = storedName;
    }

    static Set<Section> at(int featureLevel) {
        return featureLevel == FeatureLevel.FIRST ? EnumSet.range(INODES, FEED) : EnumSet.allOf(Section.class);
    }

    static Section named(String name, Path checkpoint) throws FsException {
        return Stream.of(values())
                .filter(section -> section.storedName.equals(name))
                .findFirst()
                .orElseThrow(() -> FsException.of(
                        Code.EINVAL, "%s has a section '%s', which needs a newer release of Varve.", checkpoint, name));
    }
}
