package io.varve.nativetest.bench;

import io.varve.nativetest.harness.LocalCluster;
import java.time.Duration;
import java.util.Locale;

/** A way to run Varve. Every shape has three chunk servers and keeps three copies. */
enum Shape {
    DEPLOYED(Servers.DEPLOYED, false),
    WRITEBACK(Servers.DEPLOYED, true),
    SLOW(Servers.SLOW, false),
    SLOW_WRITEBACK(Servers.SLOW, true),
    ENCRYPTED(Servers.ENCRYPTED, false),
    DEMO(Servers.DEMO, false);

    final Servers servers;
    /** Whether it is a second mount, with {@code -o writeback}, of those servers. */
    final boolean writeback;

    Shape(Servers servers, boolean writeback) {
        this.servers = servers;
        this.writeback = writeback;
    }

    /** What the command line and the report call it. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    enum Servers {
        /** As {@code varve init} and {@code join} build it: three meta servers, and TLS on every link. */
        DEPLOYED,
        /** The same, on disks whose syncs take 2 ms longer. */
        SLOW,
        /** As deployed, and encrypted at rest. */
        ENCRYPTED,
        /** One meta server, and Unix sockets. */
        DEMO;

        void start(LocalCluster cluster) {
            if (this == DEMO) {
                cluster.up();
                return;
            }
            // The first start only writes the configuration.
            cluster.up("--meta-servers 3" + (this == ENCRYPTED ? " --encrypt" : ""));
            cluster.down();
            cluster.addSetting("local-sockets = false");
            cluster.shell()
                    .with("RESOURCES", Bench.RESOURCES)
                    .with("SLOW", this == SLOW)
                    .within(Duration.ofMinutes(4))
                    .ok("""
                        if $SLOW; then
                          cc -O2 -shared -fPIC -o slow-sync.so "$RESOURCES/slow-sync.c" -ldl
                          export LD_PRELOAD=$PWD/slow-sync.so
                        fi
                        varve cluster up "$DIR" --no-web""");
        }
    }
}
