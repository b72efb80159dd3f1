package io.varve.fuse.cache;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Range;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A thread whose answer has not been written stands for one that has had it and not run since. */
@Timeout(20)
class KernelCacheTest {
    private static final long DIRECTORY = 2;
    private static final long FILE = 3;
    /** No thread has an id this high. */
    private static final int GONE = Integer.MAX_VALUE;

    private static final Duration A_WHILE = Duration.ofMillis(200);

    private static final Range<Long> FIRST_PAGE = Range.closedOpen(0L, 4096L);
    private static final String ANSWERED = "answered";
    private static final String REFUSED = "refused";

    private final KernelCache cache = new KernelCache();
    private final List<String> told = new CopyOnWriteArrayList<>();
    private final KernelThread late = new KernelThread(GONE - 1);
    private final Semaphore dropsMayEnd = new Semaphore(100);
    private volatile boolean kernelHasFile = true;
    private volatile boolean dropsFail;

    @BeforeEach
    void useFakeKernel() {
        cache.useWith(new Kernel() {
            @Override
            public boolean expireAttributes(long inode) {
                told.add("expire " + inode);
                return inode != FILE || kernelHasFile;
            }

            @Override
            public int descriptor() {
                return -1;
            }

            @Override
            public void dropPages(long inode, long from, long length) {
                told.add("drop from " + from + (length == 0 ? "" : " to " + (from + length)));
                dropsMayEnd.acquireUninterruptibly();
                if (dropsFail) {
                    throw new IllegalStateException("The drop failed.");
                }
            }

            @Override
            public boolean raiseSize(long inode, long size) {
                return told.add("raise to " + size);
            }
        });
    }

    @Test
    void anotherHostsGrowthDropsThePagesBeforeItRaisesTheSize() throws FsException {
        openAndRead(file(100, 1, 1));
        Timeouts timeouts = cache.attributes(prompt(), file(200, 2, 2));

        assertThat(told).containsExactly("drop from 0", "raise to 200", "drop from 199");
        assertThat(timeouts).as("every read must now ask").isEqualTo(Timeouts.NONE);
    }

    @Test
    void aFileThatNobodyElseChangesKeepsItsPagesAndItsTimeouts() throws FsException {
        openAndRead(file(100, 1, 1));
        cache.pages(FILE).wrote(prompt(), 200);

        assertThat(cache.attributes(prompt(), file(200, 2, 1)).attributes()).isPositive();
        assertThat(cache.attributes(prompt(), file(200, 2, 7)).attributes()).isPositive();
        assertThat(told).isEmpty();
    }

    @Test
    void anAppendDropsOnlyThePaddedPage() throws FsException {
        openAndRead(file(100, 1, 1));
        cache.pages(FILE).wroteAround(prompt(), 100, 100, 10);
        cache.pages(FILE).wroteAround(prompt(), 110, 110, 10);

        assertThat(told).containsExactly("drop from 100");
    }

    @Test
    void anAppendThatLandsPastTheKernelsOffsetDropsThePaddedPage() throws FsException {
        openAndRead(file(100, 1, 1));
        cache.pages(FILE).wroteAround(prompt(), 90, 100, 10);

        assertThat(told).containsExactly("drop from 100");
    }

    @Test
    void anAppendSucceedsThoughItsDropFailsAndTheNextLookMakesUpForIt() throws FsException {
        openAndRead(file(100, 1, 1));
        dropsFail = true;
        cache.pages(FILE).wroteAround(prompt(), 100, 100, 10);
        dropsFail = false;
        cache.attributes(prompt(), file(110, 2, 1));

        assertThat(told).startsWith("drop from 100", "drop from 0", "raise to 110");
    }

    @Test
    @Tag("long")
    @Timeout(60)
    void anAppendWaitsForAStarvedThreadForLongerThanOtherCallsWould() throws Exception {
        openAndRead(file(100, 1, 1));
        cache.changed(late, file(100, 1, 1), false);
        FutureTask<Boolean> append = new FutureTask<>(() -> {
            cache.pages(FILE).wroteAround(prompt(), 100, 100, 10);
            return true;
        });
        new Thread(append).start();

        assertThat(append).failsWithin(Duration.ofSeconds(32)).withThrowableOfType(TimeoutException.class);
        late.answered();
        assertThat(append.get()).isTrue();
    }

    @Test
    void theSizeDoesNotGrowWhileAThreadHasYetToApplyATruncation() throws Exception {
        openAndRead(file(100, 1, 1));
        cache.attributes(late, file(10, 2, 2));
        Future<Timeouts> growth = askForAttributes(file(50, 3, 3));

        assertWaiting(growth);
        assertThat(told).containsExactly("drop from 0");
        late.answered();
        growth.get();
        assertThat(told).contains("raise to 50");
    }

    @Test
    void aReadEndsShortOfTheKernelsSizeOnlyOnItsRetryAndNothingOvertakesIt() throws Exception {
        openAndRead(file(100, 1, 1));
        dropsMayEnd.drainPermits();

        assertThat(endRead(prompt(), 0, file(10, 2, 2))).isEqualTo(REFUSED);
        // The retry is refused too if it comes so late that the drop has begun. The one after the drop never is.
        String retry = endRead(late, 0, file(10, 2, 2));
        dropsMayEnd.release(100);
        if (retry.equals(REFUSED)) {
            cache.attributes(prompt(), file(10, 2, 2));
            retry = endRead(late, 0, file(10, 2, 2));
        }
        assertThat(retry).isEqualTo(ANSWERED);
        assertThat(told).startsWith("expire 3");
        told.clear();
        CompletableFuture<Void> recall = cache.forget(List.of(FILE));

        assertWaiting(recall);
        assertThat(told).isEmpty();
        late.answered();
        recall.get();
    }

    /** The drop may not have reached the kernel when the retry is sent, whatever state its thread is in. */
    @Test
    void noReadEndsShortWhileADropIsUnderWay() throws Exception {
        openAndRead(file(100, 1, 1));
        dropsMayEnd.drainPermits();
        Future<Timeouts> truncation = askForAttributes(file(10, 2, 2));
        while (told.isEmpty()) {
            Thread.sleep(1);
        }

        assertThat(endRead(prompt(), 0, file(10, 2, 2))).isEqualTo(REFUSED);
        assertThat(endRead(prompt(), 0, file(10, 2, 2))).isEqualTo(REFUSED);

        dropsMayEnd.release(100);
        truncation.get();
        assertThat(endRead(prompt(), 0, file(10, 2, 2))).isEqualTo(ANSWERED);
    }

    @Test
    void aShortReadPastTheNewEndSpoilsTheReadOfAnEarlierPage() throws Exception {
        openAndRead(file(10_000, 1, 1));
        cache.attributes(prompt(), file(0, 2, 2));
        dropsMayEnd.drainPermits();

        assertThat(endRead(prompt(), 4096, file(0, 2, 2))).isEqualTo(ANSWERED);
        assertThat(endRead(prompt(), 0, file(0, 2, 2))).isEqualTo(REFUSED);
        dropsMayEnd.release(100);
    }

    @Test
    void aWriteOrAnUnlinkSpoilsAShortReadThatIsUnderWay() throws Exception {
        openAndRead(file(10_000, 1, 1));
        cache.attributes(prompt(), file(10, 2, 2));
        dropsMayEnd.drainPermits();
        cache.pages(FILE).wrote(prompt(), 5);
        assertThat(endRead(prompt(), 0, file(10, 2, 2))).isEqualTo(REFUSED);

        cache.unlinked(prompt(), file(10, 2, 2));
        assertThat(endRead(prompt(), 0, file(10, 2, 2))).isEqualTo(REFUSED);
        dropsMayEnd.release(100);
    }

    @Test
    void aThreadsNextCallDoesNotVouchForItsUnansweredReadAhead() throws Exception {
        openAndRead(file(100, 1, 1));
        cache.attributes(prompt(), file(10, 2, 2));
        KernelThread readAhead = new KernelThread(GONE);
        assertThat(endRead(readAhead, 0, file(10, 2, 2))).isEqualTo(ANSWERED);

        Future<Timeouts> growth = askForAttributes(file(50, 3, 3));

        assertWaiting(growth);
        assertThat(told).containsExactly("drop from 0");
        readAhead.answered();
        growth.get();
    }

    /** A drop would make the kernel ignore the answer, and no child process can ask on behalf of this thread. */
    @Test
    void aTruncationIsReportedBeforeItsDropToAThreadWhoseDescriptorsAreHidden() throws Exception {
        openAndRead(file(10_000, 1, 1));

        assertThat(cache.attributesOfOpenFile(late, file(100, 2, 2), true)).isEqualTo(Timeouts.NONE);
        Future<Timeouts> next = askForAttributes(file(100, 2, 2));

        assertWaiting(next);
        assertThat(told).isEmpty();
        late.answered();
        next.get();
        assertThat(told).startsWith("drop from 0");
    }

    @Test
    void growthAfterATruncationDropsAgainOnceTheReadersHaveLeft() throws Exception {
        openAndRead(file(10_000, 1, 1));
        cache.attributes(prompt(), file(0, 2, 2));
        told.clear();

        cache.attributes(prompt(), file(20_000, 3, 3));

        assertThat(told).containsExactly("drop from 0", "drop from 0", "raise to 20000", "drop from 19999");
    }

    @Test
    void theAnswerToAChmodNeitherUndoesGrowthNorATruncation() throws Exception {
        openAndRead(file(100, 1, 1));
        cache.attributes(prompt(), file(200, 2, 2));
        assertThat(cache.changed(prompt(), file(100, 1, 1), false)).isEqualTo(200);

        cache.attributes(prompt(), file(10, 3, 3));
        assertThat(cache.changed(prompt(), file(200, 2, 2), false)).isEqualTo(10);
    }

    @Test
    void theAnswerToALinkDoesNotRaiseTheSizeAheadOfTheUpdate() throws Exception {
        openAndRead(file(100, 1, 1));
        dropsMayEnd.drainPermits();
        Future<Timeouts> growth = askForAttributes(file(200, 2, 2));
        assertWaiting(growth);

        assertThat(cache.sizeForLateAnswer(late, file(100, 1, 1))).isEqualTo(100);

        dropsMayEnd.release(100);
        assertWaiting(growth);
        assertThat(told).containsExactly("drop from 0");
        late.answered();
        growth.get();
    }

    @Test
    void aRecalledDirectoryStaysClosedUntilALateReadersNameHasExpired() throws Exception {
        assertThat(cache.entry(late, DIRECTORY, file(0, 1, 1), false).name()).isPositive();

        assertThat(cache.forget(List.of(DIRECTORY))).isDone();
        assertThat(told).containsExactly("expire 2");
        assertThat(cache.entry(prompt(), 1, directory(), false).attributes()).isZero();
        assertThat(cache.entry(prompt(), 1, directory(), false).attributes()).isZero();
        Future<Timeouts> walk = askForAttributes(directory());
        assertWaiting(walk);
        late.answered();
        walk.get();
        assertThat(cache.attributes(prompt(), directory()).attributes()).isPositive();
    }

    @Test
    void listedAttributesThatTheKernelCannotBeToldAboutCloseTheirDirectory() throws Exception {
        cache.listed(late, DIRECTORY, file(0, 1, 1));
        kernelHasFile = false;

        assertThat(cache.forget(List.of(FILE))).isDone();
        assertThat(told).containsExactly("expire 3", "expire 2");
        Future<Timeouts> walk = askForAttributes(directory());
        assertWaiting(walk);
        late.answered();
        walk.get();
    }

    @Test
    void lookedUpAttributesThatTheKernelCannotBeToldAboutHoldUpTheRecall() throws Exception {
        assertThat(cache.entry(prompt(), DIRECTORY, file(0, 1, 1), false).attributes())
                .isZero();
        assertThat(cache.entry(late, DIRECTORY, file(0, 1, 1), false).attributes())
                .isPositive();
        kernelHasFile = false;

        CompletableFuture<Void> recall = cache.forget(List.of(FILE));
        assertWaiting(recall);
        late.answered();
        recall.get();
    }

    @Test
    void anAnswerWithoutTimeoutsClosesNothing() throws FsException {
        Stat file = file(0, 1, 1);
        Stat inBusyDirectory = new Stat(file.attributes(), file.attributesUntilNanos(), System.nanoTime(), 1);
        assertThat(cache.entry(late, DIRECTORY, inBusyDirectory, false)).isEqualTo(Timeouts.NONE);

        assertThat(cache.forget(List.of(DIRECTORY))).isDone();
        assertThat(cache.attributes(prompt(), directory()).attributes()).isPositive();
    }

    @Test
    void aCallerInAnotherPidNamespaceGetsNoTimeouts() throws FsException {
        assertThat(cache.entry(new KernelThread(0), DIRECTORY, file(0, 1, 1), false))
                .isEqualTo(Timeouts.NONE);
    }

    @Test
    void anAclIsKeptOnlyUnderALease() throws FsException {
        cache.beforeGivingAcl(FILE, () -> file(0, 1, Stat.NO_LEASE));
        assertThat(told).containsExactly("expire 3");

        cache.beforeGivingAcl(FILE, () -> file(0, 1, 1));
        assertThat(told).hasSize(1);
        assertThat(cache.forgetAll()).isDone();
        assertThat(told).containsExactly("expire 3", "expire 3");
    }

    /** An update may be waiting at the server, for a write lease or a truncation, until the recall has been answered. */
    @Test
    void aRecallWaitsForNoUpdate() throws Exception {
        openAndRead(file(100, 1, 1));
        dropsMayEnd.drainPermits();
        Future<Timeouts> truncation = askForAttributes(file(10, 2, 2));
        assertWaiting(truncation);
        cache.pages(FILE).beforeTruncating(late);

        cache.forget(List.of(FILE)).get();

        assertThat(told).containsExactly("drop from 0", "expire 3");
        late.answered();
        dropsMayEnd.release(100);
    }

    @Test
    void aWriteDropsThePagesThatAnotherThreadMayHaveReadSinceTheyWereWritten() throws Exception {
        Stat file = file(10_000, 1, 1);
        cache.entry(prompt(), DIRECTORY, file, false);
        cache.opened(prompt(), file, () -> file, Access.READ_WRITE);
        FilePages pages = cache.pages(FILE);

        pages.beforeRead(prompt(), FIRST_PAGE);
        pages.cachedWrites().write(prompt(), 10, ByteBuffer.allocate(5), false, bytes -> 10);
        pages.beforeRead(KernelThread.fromNow(GONE - 2), FIRST_PAGE);
        pages.cachedWrites().write(prompt(), 4096, ByteBuffer.allocate(5), false, bytes -> 4096);
        assertThat(told)
                .as("after its own read, and after a read of another page")
                .isEmpty();

        pages.beforeRead(KernelThread.fromNow(GONE - 2), FIRST_PAGE);
        pages.cachedWrites().write(prompt(), 10, ByteBuffer.allocate(5), false, bytes -> 10);
        assertThat(told).containsExactly("drop from 10 to 15");
    }

    @Test
    void writingBackAPageDoesNotFillAHoleThatIsBeingPunched() throws Exception {
        Stat file = file(6, 1, 1);
        cache.entry(prompt(), DIRECTORY, file, false);
        cache.opened(prompt(), file, () -> file, Access.READ_WRITE);
        FilePages pages = cache.pages(FILE);
        dropsMayEnd.drainPermits();
        FutureTask<Boolean> punch = new FutureTask<>(() -> pages.cachedWrites().zero(2, 3, () -> false));
        new Thread(punch).start();

        assertThat(writeBackDuringDrop(pages, "Mooooo")).isEqualTo("Mo\0\0\0o");
        assertThat(punch.get()).isFalse();
    }

    @Test
    void writingBackAPageThatLacksAWriteDoesNotUndoIt() throws Exception {
        Stat file = file(6, 1, 1);
        cache.entry(prompt(), DIRECTORY, file, false);
        cache.opened(prompt(), file, () -> file, Access.READ_WRITE);
        FilePages pages = cache.pages(FILE);
        pages.beforeRead(KernelThread.fromNow(GONE - 2), FIRST_PAGE);
        dropsMayEnd.drainPermits();
        FutureTask<Long> write =
                new FutureTask<>(() -> pages.cachedWrites().write(prompt(), 2, UTF_8.encode("NN"), false, bytes -> 2));
        new Thread(write).start();

        assertThat(writeBackDuringDrop(pages, "Mooooo")).isEqualTo("MoNNoo");
        assertThat(write.get()).isEqualTo(2);
    }

    @Test
    void aTruncationOnThisMountSettlesTheSizeThoughAnUpdateIsWaiting() throws Exception {
        openAndRead(file(100, 1, 1));
        FilePages pages = cache.pages(FILE);
        pages.wrote(new KernelThread(GONE - 2), 200);
        pages.beforeTruncating(late);
        Future<Timeouts> growth = askForAttributes(file(200, 1, 1));
        assertWaiting(growth);

        cache.changed(late, file(10, 2, 1), true);
        late.answered();
        growth.get();
        assertThat(told).containsExactly("raise to 10");
        assertThat(pages.beforeRead(prompt(), FIRST_PAGE))
                .as("a read that ends here cannot be refused")
                .isEqualTo(10);
    }

    @Test
    void anInodeThatTheKernelHasForgottenLeavesNoRecordOfItsAcl() throws FsException {
        Stat file = new Stat(file(0, 1, 1).attributes(), System.nanoTime(), System.nanoTime(), 1);
        cache.entry(prompt(), DIRECTORY, file, false);
        cache.beforeGivingAcl(FILE, () -> file);
        cache.forget(FILE, 1);

        assertThat(cache.forgetAll()).isDone();
        assertThat(told).isEmpty();
    }

    @Test
    void aModeThatAnotherHostWidensAndPutsBackIsNotLeftToTheKernelToCheck() throws FsException {
        Stat narrow = file(0, 1, 1);
        cache.entry(prompt(), DIRECTORY, narrow, false);
        assertThat(cache.kernelHasPermissionsOf(narrow)).isTrue();

        cache.attributes(prompt(), stat(narrow.attributes().toBuilder().setMode(Modes.REGULAR | 0666), FILE, 2));
        cache.attributes(prompt(), narrow);
        assertThat(cache.kernelHasPermissionsOf(narrow)).isFalse();

        cache.changed(prompt(), narrow, false);
        assertThat(cache.kernelHasPermissionsOf(narrow)).isTrue();
    }

    private void openAndRead(Stat stat) throws FsException {
        cache.entry(prompt(), DIRECTORY, stat, false);
        cache.opened(prompt(), stat, () -> stat, Access.READ);
        cache.pages(FILE).beforeRead(prompt(), FIRST_PAGE);
    }

    /** What reaches the file when a page with this text is written back. */
    private String writeBackDuringDrop(FilePages pages, String page) throws Exception {
        while (told.isEmpty()) {
            Thread.sleep(1);
        }
        StringBuilder written = new StringBuilder();
        pages.cachedWrites()
                .writeBack(
                        prompt(),
                        0,
                        UTF_8.encode(page),
                        bytes -> written.append(UTF_8.decode(bytes)).length());
        dropsMayEnd.release(100);
        return written.toString();
    }

    /** What becomes of a read of one page that meets the end of the file. */
    private String endRead(KernelThread reader, long offset, Stat now) {
        FilePages pages = cache.pages(FILE);
        Range<Long> page = Range.closedOpen(offset, offset + 4096);
        long kernelSize = pages.beforeRead(reader, page);
        try {
            return pages.mayEndRead(reader, page, Math.max(offset, now.size()), kernelSize, () -> now)
                    ? ANSWERED
                    : "read again";
        } catch (FsException e) {
            assertThat(e.code()).isEqualTo(Code.EINTR);
            return REFUSED;
        }
    }

    private Future<Timeouts> askForAttributes(Stat stat) {
        FutureTask<Timeouts> answer = new FutureTask<>(() -> cache.attributes(prompt(), stat));
        new Thread(answer).start();
        return answer;
    }

    private static void assertWaiting(Future<?> future) {
        assertThat(future).failsWithin(A_WHILE).withThrowableOfType(TimeoutException.class);
    }

    private static KernelThread prompt() {
        return KernelThread.fromNow(GONE);
    }

    private static Stat file(long size, long version, long lease) {
        return stat(Attributes.newBuilder().setMode(Modes.REGULAR).setSize(size).setVersion(version), FILE, lease);
    }

    private static Stat directory() {
        return stat(Attributes.newBuilder().setMode(Modes.DIRECTORY), DIRECTORY, 1);
    }

    private static Stat stat(Attributes.Builder attributes, long inode, long lease) {
        long until = System.nanoTime() + Duration.ofMillis(500).toNanos();
        return new Stat(
                attributes
                        .setHandle(Handle.newBuilder().setInode(inode))
                        .setLinks(1)
                        .build(),
                until,
                until,
                lease);
    }
}
