package io.varve.meta.leader;

import com.codahale.metrics.MetricRegistry;
import io.varve.meta.audit.AuditLog;
import io.varve.meta.upkeep.Surveyor;
import io.varve.protocol.config.Config;
import io.varve.protocol.wire.Software;
import java.nio.channels.FileChannel;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** What the leader needs of the server that it runs in. */
public interface Housing extends Surveyor {
    UUID cluster();

    Config config();

    MetricRegistry metrics();

    AuditLog audit();

    /** The disk has room only for changes that delete. */
    boolean isLowOnSpace();

    /** Asks the meta server at this address what it runs. */
    CompletableFuture<Software> softwareOf(String address);

    /** Takes a checkpoint and opens it, for the caller to close. */
    CompletableFuture<FileChannel> openFreshCheckpoint();
}
