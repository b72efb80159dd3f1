package io.varve.fuse.cache;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class PageReadersTest {
    @Test
    void aThreadThatCouldNotBeExaminedIsWaitedForOnlyOnce() {
        PageReaders readers = new PageReaders(() -> new Procfs.Holders(List.of(2), List.of(3)));
        readers.add(new KernelThread(1));
        readers.mayHaveMissedSome();

        assertThat(readers.takeSuspects()).containsExactlyInAnyOrder(1, 2, 3);
        assertThat(readers.takeSuspects()).containsExactlyInAnyOrder(1, 2);
    }
}
