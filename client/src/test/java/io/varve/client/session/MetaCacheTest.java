package io.varve.client.session;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.meta.Expiry;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Binding;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.ListDirectory;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class MetaCacheTest {
    private static final long INODE = 7;
    private static final long HOUR_MILLIS = Duration.ofHours(1).toMillis();

    private final MetaCache cache = new MetaCache(Environment.SYSTEM);
    private final Expiry inAMinute = Expiry.after(Environment.SYSTEM, Duration.ofMinutes(1));

    @BeforeEach
    void holdALease() {
        cache.renew(inAMinute);
        cache.absorb(
                MetaRequest.getDefaultInstance(),
                MetaReply.newBuilder().addInodes(leased(INODE)).build());
        assertThat(cache.stat(INODE)).isNotNull();
    }

    @Test
    void aLeaseRunsOutWhileTheMachineIsSuspended() {
        // After an hour's sleep the wall clock is past the lease's end, and the monotonic clock is where it was.
        cache.renew(new Expiry(Environment.SYSTEM, inAMinute.monotonicNanos(), inAMinute.wallMillis() - HOUR_MILLIS));

        assertThat(cache.stat(INODE)).isNull();
    }

    @Test
    void aListingIsKeptForItsCallerUntilTheDirectoryChangesOrAnythingInItIsRecalled() {
        MetaReply directory = MetaReply.newBuilder().addInodes(leased(INODE)).build();
        MetaRequest question = MetaRequest.newBuilder()
                .setList(ListDirectory.newBuilder()
                        .setDirectory(Handle.newBuilder().setInode(INODE))
                        .setWithAttributes(true))
                .build();
        MetaReply listing = directory.toBuilder()
                .addInodes(leased(INODE + 1))
                .addBindings(Binding.newBuilder()
                        .setDirectory(INODE)
                        .setName(ByteString.copyFromUtf8("a"))
                        .setInode(INODE + 1))
                .build();
        for (Runnable ending : List.<Runnable>of(
                () -> cache.absorb(MetaRequest.newBuilder().setSequence(1).build(), directory),
                () -> cache.recall(List.of(INODE)),
                () -> cache.recall(List.of(INODE + 1)))) {
            cache.absorb(question, listing);
            assertThat(cache.list(question.getCaller(), question.getList()).entries())
                    .extracting(entry -> entry.stat().inode())
                    .containsExactly(INODE + 1);
            assertThat(cache.list(Caller.newBuilder().setUid(5).build(), question.getList()))
                    .isNull();

            ending.run();

            assertThat(cache.list(question.getCaller(), question.getList())).isNull();
        }
    }

    @Test
    void settingTheClockBackDoesNotLengthenALease() {
        cache.renew(new Expiry(Environment.SYSTEM, System.nanoTime(), inAMinute.wallMillis() + HOUR_MILLIS));

        assertThat(cache.stat(INODE)).isNull();
    }

    private static Attributes.Builder leased(long inode) {
        return Attributes.newBuilder()
                .setHandle(Handle.newBuilder().setInode(inode))
                .setLeased(true);
    }
}
