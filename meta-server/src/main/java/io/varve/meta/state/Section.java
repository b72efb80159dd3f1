package io.varve.meta.state;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.nio.file.Path;
import java.util.stream.Stream;

/** The state's tables. A checkpoint at feature level 1 has just these, in this order. */
public enum Section {
    INODES("inodes"),
    PAGES("pages"),
    CHUNKS("chunks"),
    VERSIONS("versions"),
    OLD_RECORDS("old-records"),
    FEED("feed");

    final String storedName;

    Section(String storedName) {
        this.storedName = storedName;
    }

    static Section named(String name, Path checkpoint) throws FsException {
        return Stream.of(values())
                .filter(section -> section.storedName.equals(name))
                .findFirst()
                .orElseThrow(() -> FsException.of(
                        Code.EINVAL, "%s has a section '%s', which needs a newer release of Varve.", checkpoint, name));
    }
}
