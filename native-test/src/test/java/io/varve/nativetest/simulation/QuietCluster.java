package io.varve.nativetest.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Handle;
import java.time.Duration;
import java.util.SortedMap;
import java.util.concurrent.CompletableFuture;

/** The simulation's cluster with no faults, and one client whose calls a test waits for. */
final class QuietCluster implements AutoCloseable {
    final Simulation sim;
    final SimClient client;
    private final SimCluster cluster;

    QuietCluster(long seed) {
        sim = new Simulation(seed);
        cluster = new SimCluster(sim, new ClientWorkload(sim));
        cluster.servers().forEach(Machine::start);
        sim.runFor(Duration.ofSeconds(3));
        SimProcess process = cluster.startExtra("user", started -> {}).process();
        client = new SimClient(sim, process, ClientWorkload.UNDISTURBED, sim::now);
        call(waiter -> client.connect());
    }

    <T> T call(Async.NextStep<Waiter, T> call) {
        SimClient.Result<T> result = attempt(call);
        if (!result.succeeded()) {
            throw new AssertionError(result.failure());
        }
        return result.value();
    }

    <T> SimClient.Result<T> attempt(Async.NextStep<Waiter, T> call) {
        CompletableFuture<T> done = new CompletableFuture<>();
        client.process.run(() ->
                Async.forward(Async.start(() -> call.start(new SimWaiter(sim, client.process, 0))), done));
        long deadline = sim.now() + Duration.ofMinutes(10).toNanos();
        sim.runUntil(() -> done.isDone() || sim.now() > deadline);
        assertThat(done).as("the call").isDone();
        return done.handle((value, failure) ->
                        new SimClient.Result<>(value, failure == null ? null : FsException.from(failure)))
                .join();
    }

    Stat directory(Handle parent, String name, Caller owner) {
        return call(waiter -> client.core
                .as(() -> owner.toBuilder().setCapabilities(-1).build())
                .make(waiter, parent, ByteString.copyFromUtf8(name), Modes.DIRECTORY | 0755, 0, 0));
    }

    /** The directory as a new snapshot shows it. */
    Stat snapshot(Stat directory) {
        ByteString name = ByteString.copyFromUtf8("s" + sim.now());
        return call(waiter -> TreeCopies.snapshot(client.fs, waiter, directory.handle(), name));
    }

    SortedMap<String, String> image(Stat top) {
        return call(waiter -> TreeImage.of(client.fs, waiter, top.handle()));
    }

    @Override
    public void close() {
        client.process.machine.kill();
        cluster.servers().forEach(Machine::kill);
        sim.runFor(Duration.ofNanos(1));
    }
}
