package io.varve.cli.fs;

import io.varve.client.api.ClientOptions;
import io.varve.client.api.ClusterAdmin;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Stat;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import io.varve.protocol.wire.SetAttributes;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** {@code -setrep}. Unlike HDFS's, it also sets what new files in a directory get. */
final class SetrepCommand {
    private static final Duration PAUSE = Duration.ofMillis(250);
    private static final Duration STALL_LIMIT = Duration.ofMinutes(10);

    private final Invocation run;
    private final Flags flags;
    private final int copies;

    SetrepCommand(Invocation run) {
        this.run = run;
        flags = new Flags(run.arguments, 2, Integer.MAX_VALUE, "R", "w");
        copies = Flags.parseNumber("replication", flags.operands.get(0), Limits.REPLICATION);
    }

    void run() throws IOException {
        if (flags.has("w")) {
            requireServers();
        }
        List<ClusterFile> tops = run.expand(flags.operands.subList(1, flags.operands.size()));
        for (ClusterFile top : tops) {
            run.attempt(top, () -> walk(top.followed(), this::set));
        }
        for (ClusterFile top : tops) {
            if (flags.has("w") && top.exists()) {
                run.attempt(top, () -> walk(top.lookAgain().followed(), this::await));
            }
        }
    }

    private void requireServers() throws IOException {
        try (ClusterAdmin admin = new ClusterAdmin(run.names.config, ClientOptions.DEFAULT.connectLimit())) {
            int servers = admin.status().getChunkServersCount();
            if (servers < copies) {
                throw new IOException(copies + " copies need as many chunk servers, and there are " + servers + ".");
            }
        }
    }

    private void walk(ClusterFile item, ClusterFile.ItemVisitor visitor) throws IOException {
        run.attempt(item, () -> visitor.visit(item));
        if (item.isDirectory()) {
            item.list(child -> run.attempt(child, () -> walk(child, visitor)));
        }
    }

    private void set(ClusterFile item) throws IOException {
        Stat stat = item.stat();
        if (stat.isRegular() || stat.isDirectory()) {
            run.names
                    .files()
                    .fs()
                    .setAttributes(SetAttributes.newBuilder()
                            .setInode(stat.handle())
                            .setReplication(copies)
                            .build());
        }
        if (stat.isRegular()) {
            run.console.println("Replication " + copies + " set: " + item.shown());
        }
    }

    /**
     * Waits until the file has enough copies. It does not wait for surplus ones to go, since another file in the same
     * chunk may want them.
     */
    private void await(ClusterFile item) throws IOException {
        if (!item.stat().isRegular() || item.stat().attributes().getReplication() != copies) {
            return;
        }
        run.console.print("Waiting for " + item.shown() + " ...");
        run.console.flush();
        try (VarveFile file = item.open()) {
            long movedNanos = System.nanoTime();
            for (long done = 0; done < item.length(); ) {
                Layout layout = file.locate(done, item.length() - done);
                long reached = layout.getExtentsList().stream()
                        .filter(extent -> extent.getSoundCopies() < copies)
                        .mapToLong(LocatedExtent::getFileOffset)
                        .findFirst()
                        .orElse(layout.getExtentsCount() == 0 ? item.length() : layout.getEnd());
                if (reached > done) {
                    done = reached;
                    movedNanos = System.nanoTime();
                } else if (System.nanoTime() - movedNanos > STALL_LIMIT.toNanos()) {
                    throw new IOException("No copy has been made for ten minutes; see 'varve status'.");
                } else {
                    Waits.pause(PAUSE);
                }
            }
        }
        run.console.println(" done");
    }
}
