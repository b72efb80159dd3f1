package io.varve.client.session;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.protocol.daemon.Environment;
import io.varve.protocol.meta.Expiry;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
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
                MetaReply.newBuilder()
                        .addInodes(Attributes.newBuilder()
                                .setHandle(Handle.newBuilder().setInode(INODE))
                                .setLeased(true))
                        .build());
        assertThat(cache.stat(INODE)).isNotNull();
    }

    @Test
    void aLeaseRunsOutWhileTheMachineIsSuspended() {
        // After an hour's sleep the wall clock is past the lease's end, and the monotonic clock is where it was.
        cache.renew(new Expiry(Environment.SYSTEM, inAMinute.monotonicNanos(), inAMinute.wallMillis() - HOUR_MILLIS));

        assertThat(cache.stat(INODE)).isNull();
    }

    @Test
    void settingTheClockBackDoesNotLengthenALease() {
        cache.renew(new Expiry(Environment.SYSTEM, System.nanoTime(), inAMinute.wallMillis() + HOUR_MILLIS));

        assertThat(cache.stat(INODE)).isNull();
    }
}
