package io.varve.meta.state;

import io.varve.meta.store.FrozenTable;
import io.varve.meta.stored.Superblock;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongConsumer;

/** The whole state at one moment, to be read in the background while service goes on. */
public record FrozenState(Superblock block, Map<Section, FrozenTable> tables) implements AutoCloseable {
    public FrozenTable inodes() {
        return table(Section.INODES);
    }

    public FrozenTable pages() {
        return table(Section.PAGES);
    }

    public FrozenTable chunks() {
        return table(Section.CHUNKS);
    }

    public FrozenTable versions() {
        return table(Section.VERSIONS);
    }

    public Past past(long epoch, LongConsumer onUse) {
        return new Past(inodes(), pages(), versions(), table(Section.OLD_RECORDS), epoch, onUse);
    }

    @Override
    public void close() {
        tables.values().forEach(FrozenTable::close);
    }

    private FrozenTable table(Section section) {
        return Objects.requireNonNull(tables.get(section));
    }
}
