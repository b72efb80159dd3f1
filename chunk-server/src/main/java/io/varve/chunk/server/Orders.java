package io.varve.chunk.server;

import com.codahale.metrics.MetricRegistry;
import io.varve.chunk.convert.ChunkConverter;
import io.varve.chunk.convert.Manifests;
import io.varve.chunk.disk.Pools;
import io.varve.chunk.disk.Step;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.CopyChanges;
import io.varve.chunk.store.LeaderSession;
import io.varve.chunk.store.StoredCopy;
import io.varve.chunk.upkeep.Copier;
import io.varve.chunk.upkeep.Reencrypter;
import io.varve.chunk.upkeep.SourceReader;
import io.varve.chunk.upkeep.Throttle;
import io.varve.chunk.upkeep.Trimmer;
import io.varve.chunk.upkeep.Verifier;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.ListCopies;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Range;
import io.varve.protocol.wire.SealCopy;
import io.varve.protocol.wire.TrimCopy;
import io.varve.protocol.wire.VerifyCopy;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.function.Function;
import java.util.function.IntConsumer;

/** Carries out the leader's orders. Each kind has threads of its own, so that a long copy never holds up a drop. */
final class Orders implements AutoCloseable {
    private final ChunkStore store;
    private final CopyChanges changes;
    private final Verifier verifier;
    private final Trimmer trimmer;
    private final Copier copier;
    private final Function<Throttle, SourceReader> readers;
    private final ChunkConverter converter;
    private final Manifests manifests;
    private final Reencrypter reencrypter;
    /** Repair has an allowance of its own, which tidying cannot use up. */
    private final IntConsumer repairRate;

    private final IntConsumer tidyRate;
    private final ExecutorService quick;
    private final ExecutorService repairs;
    private final ExecutorService assemblies;
    private final ExecutorService conversions;
    /** One at a time, because the reserve holds one rewrite. */
    private final ExecutorService trims;

    Orders(
            ChunkStore store,
            Verifier verifier,
            Function<Throttle, SourceReader> readers,
            ChunkConverter converter,
            long bytesPerSecondPerDisk,
            MetricRegistry metrics) {
        this.store = store;
        this.verifier = verifier;
        this.readers = readers;
        this.converter = converter;
        quick = SharedPools.of(store.disks(), "varve-order", 8);
        repairs = SharedPools.of(store.disks(), "varve-repair", 4);
        assemblies = SharedPools.of(store.disks(), "varve-assemble", 2);
        conversions = SharedPools.of(store.disks(), "varve-convert", 2);
        trims = SharedPools.of(store.disks(), "varve-trim", 1);
        changes = new CopyChanges(store);
        manifests = new Manifests(store, changes);
        trimmer = new Trimmer(store, changes, verifier, metrics);
        copier = new Copier(store, changes, verifier, readers, metrics);

        reencrypter = new Reencrypter(store, verifier, copier, trims, metrics);
        double rate = (double) bytesPerSecondPerDisk
                * Math.max(1, store.disks().inService().size());
        repairRate = rate == 0 ? bytes -> {} : store.disks().environment().rateLimiter(rate);
        tidyRate = rate == 0 ? bytes -> {} : store.disks().environment().rateLimiter(rate);
    }

    void handle(Call call, LeaderSession session) throws FsException {
        Order order = call.header(Order.parser());
        Throttle repair = Throttle.of(repairRate, session::requireOpen);
        Throttle tidy = Throttle.of(tidyRate, session::requireOpen);
        switch (order.getOpCase()) {
            case LIST -> Calls.runOn(quick, call, () -> call.reply(list(order.getList())));
            case SEAL -> seal(call, session, order.getSeal(), tidy);
            case DROP ->
                run(quick, call, () -> changes.drop(session, order.getDrop().getChunk()));
            case TRIM -> {
                requireLength(order.getTrim().getLength());
                Calls.runOn(trims, call, () -> {
                    copier.mergeSpares(session, order.getTrim().getChunk(), tidy);
                    trimmer.trim(session, order.getTrim(), tidy)
                            .ifPresentOrElse(damage -> reply(call, damage), call::reply);
                });
            }
            case FETCH ->
                Calls.runOn(repairs, call, () -> reply(call, copier.fetch(session, order.getFetch(), repair)));
            case VERIFY -> {
                requireLength(order.getVerify().getLength());
                VerifyCopy verify = order.getVerify();
                if (verify.hasChecksum()) {
                    run(
                            assemblies,
                            call,
                            () -> verifier.verifyPart(
                                    verify.getChunk(), verify.getLength(), verify.getChecksum(), tidy));
                } else {
                    Calls.runOn(repairs, call, () -> reply(call, verify(session, verify, repair)));
                }
            }
            case ASSEMBLE -> run(assemblies, call, () -> copier.assemble(session, order.getAssemble(), tidy));
            case MOVE ->
                Calls.runOn(
                        assemblies,
                        call,
                        () -> call.reply(CopyList.newBuilder()
                                .addCopies(Copy.newBuilder()
                                        .setChunk(order.getMove().getChunk())
                                        .setTier(copier.move(session, order.getMove(), tidy)))
                                .build()));
            case CONVERT ->
                Calls.runOn(
                        conversions,
                        call,
                        () -> call.reply(converter.convert(order.getConvert(), readers.apply(tidy))));
            case STORE_MANIFEST -> run(quick, call, () -> manifests.write(session, order.getStoreManifest()));
            case READ_MANIFEST -> Calls.runOn(quick, call, () -> call.reply(manifests.read(order.getReadManifest())));
            case OP_NOT_SET -> throw FsException.of(Code.MALFORMED, "The chunk server does not know that order.");
        }
    }

    /** The leader's reply names the encryption key, which is a standing order to rewrite what is under another. */
    void heartbeatAnswered(LeaderSession session) {
        reencrypter.wake(session, Throttle.of(tidyRate, session::requireOpen));
    }

    @Override
    public void close() {
        Pools.drain(List.of(quick, repairs, assemblies, conversions, trims));
    }

    private CopyList list(ListCopies order) throws FsException {
        return store.list(order.getAfter(), order.getLimit() < 0 ? Integer.MAX_VALUE : order.getLimit());
    }

    private Damage verify(LeaderSession session, VerifyCopy order, Throttle throttle) throws FsException {
        copier.mergeSpares(session, order.getChunk(), throttle);
        Damage damage = verifier.examine(order.getChunk(), order.getLength(), throttle);
        if (!order.getListDamage()) {
            Verifier.requireSound(order.getChunk(), damage);
        }
        return damage;
    }

    private void seal(Call call, LeaderSession session, SealCopy order, Throttle throttle) throws FsException {
        requireLength(order.getLength());
        Calls.runOn(quick, call, () -> {
            StoredCopy copy = changes.seal(session, order.getChunk(), order.getLength());
            if (copy.isDamaged()) {
                throw FsException.of(
                        Code.CHUNK_DAMAGED, "The copy of chunk %016x is sealed, but damaged.", copy.chunk());
            }
            if (copy.sealedLength() == order.getLength()) {
                call.reply();
                return;
            }
            TrimCopy shorten = TrimCopy.newBuilder()
                    .setChunk(order.getChunk())
                    .setLength(order.getLength())
                    .addLive(Range.newBuilder().setLength(order.getLength()))
                    .build();
            run(trims, call, () -> trimmer.trim(session, shorten, throttle));
        });
    }

    private static void reply(Call call, Damage damage) {
        call.reply(CopyList.newBuilder().setDamage(damage).build());
    }

    private static void run(Executor threads, Call call, Step work) {
        Calls.runOn(threads, call, () -> {
            work.run();
            call.reply();
        });
    }

    private static void requireLength(long length) throws FsException {
        if (length < 0) {
            throw FsException.of(Code.EINVAL, "No chunk is %s bytes long.", Long.toUnsignedString(length));
        }
    }
}
