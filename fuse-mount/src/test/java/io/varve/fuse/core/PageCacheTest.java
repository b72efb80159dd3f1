package io.varve.fuse.core;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Handle;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class PageCacheTest {
    private static final long INODE = 7;

    private final PageCache pages = new PageCache();
    private final AtomicInteger drops = new AtomicInteger();

    @BeforeEach
    void attach() {
        pages.useWith(inode -> drops.incrementAndGet());
    }

    @AfterEach
    void close() {
        pages.close();
    }

    @Test
    void pagesAreKeptOnlyOnceAnEarlierOpenOfThatVersionHasDroppedTheOldOnes() {
        PageCache.Use first = pages.open(file(1, 100), true);
        assertThat(first.keepsPages()).isFalse();
        assertThat(pages.open(file(1, 100), true).keepsPages()).isFalse();
        first.openHasReturned();
        assertThat(pages.open(file(1, 100), true).keepsPages()).isTrue();
    }

    @Test
    void anOpenThatOverlapsAChangeDoesNotVouchForTheNewVersion() {
        PageCache.Use before = pages.open(file(1, 100), true);
        pages.open(file(2, 100), true);
        before.openHasReturned();
        assertThat(pages.open(file(2, 100), true).keepsPages()).isFalse();
    }

    @Test
    void pagesOfAWriteThatMayBeLostAreNotKept() {
        PageCache.Use writer = pages.open(file(1, 100), true);
        writer.writing();
        writer.openHasReturned();
        assertThat(pages.open(file(1, 100), true).keepsPages()).isFalse();
    }

    @Test
    void theKernelIsToldOnlyOfAChangeThatItWouldMiss() throws FsException {
        OpenPages shared = pages.open(file(1, 100), true).shared();
        shared.beforeReporting(file(2, 200), 1);
        assertThat(drops).hasValue(0);

        shared.beforeReporting(file(3, 200), 1);
        shared.beforeReporting(file(3, 200), 1);
        assertThat(drops).hasValue(1);
    }

    @Test
    void pagesThatNobodyCanReadAreDroppedOnlyOnceSomebodyCan() throws FsException {
        OpenPages shared = pages.open(file(1, 100), false).shared();

        shared.beforeReporting(file(2, 100), 1);
        assertThat(drops).hasValue(0);

        pages.open(file(1, 100), true);
        shared.beforeReporting(file(2, 100), 1);
        assertThat(drops).hasValue(1);
    }

    @Test
    void aPaddedLastPageGoesBeforeAnAppendIsAcknowledged() throws FsException {
        OpenPages shared = pages.open(file(1, 5000), true).shared();
        shared.reading(0, 4096);
        shared.wroteAround(6000);
        assertThat(drops).hasValue(0);

        shared.reading(4096, 8192);
        shared.wroteAround(7000);
        shared.wroteAround(8000);
        assertThat(drops).hasValue(1);
    }

    @Test
    void growthIsNotCachedUntilThePaddedPageHasBeenReadAgain() throws FsException {
        OpenPages shared = pages.open(file(1, 100), true).shared();
        shared.reading(0, 4096);
        assertThat(shared.beforeReporting(file(2, 200), 1)).isFalse();
        shared.reading(0, 4096);
        assertThat(shared.beforeReporting(file(2, 200), 2)).isTrue();
    }

    private static Stat file(long version, long size) {
        return new Stat(
                Attributes.newBuilder()
                        .setHandle(Handle.newBuilder().setInode(INODE))
                        .setVersion(version)
                        .setSize(size)
                        .build(),
                0,
                0);
    }
}
