package io.varve.compute.coordinate;

import com.codahale.metrics.MetricRegistry;
import com.google.protobuf.MessageLite;
import io.varve.client.api.VarveClient;
import io.varve.compute.job.JobLimits;
import io.varve.compute.job.JobStore;
import io.varve.compute.jvm.JobEndings;
import io.varve.compute.schedule.Job;
import io.varve.compute.schedule.Scheduler;
import io.varve.compute.wire.Collect;
import io.varve.compute.wire.ComputeRequest;
import io.varve.compute.wire.JobList;
import io.varve.compute.wire.JobPlan;
import io.varve.compute.wire.JobRecord;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.JobStatus;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.security.SecureRandom;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One daemon's term as the scheduler: it answers users and workers. State belongs to a single thread, and all that
 * blocks runs on others.
 */
public final class Coordinator implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Coordinator.class);
    private static final long TICK_MILLIS = 500;
    private static final long MAX_WATCH_MILLIS = 10_000;
    private static final int MAX_JOBS = 1000;
    private static final int MAX_JOBS_PER_USER = 100;
    private static final int MAX_TASKS = 2 * (JobLimits.MAPS + JobLimits.REDUCES);

    private final SchedulerLock lock;
    private final JobKeeper keeper;
    private final MetricRegistry metrics;
    private final ScheduledExecutorService loop = Threads.timer("varve-scheduler");
    private final ExecutorService planners = Threads.pool("varve-plan", 4);
    private final ExecutorService finishers = Threads.pool("varve-finish", 4);
    private final ExecutorService historians = Threads.pool("varve-history", 2);
    private final Scheduler scheduler = new Scheduler(System::nanoTime, new SecureRandom()::nextLong, this::ended);
    private final Workers workers = new Workers(scheduler, this::onLoop);
    private final Printers printers = new Printers(scheduler);
    private final JobEndings endings = new JobEndings(scheduler, this::onLoop, this::finish);
    private final Map<String, LiveJob> live = new LinkedHashMap<>();
    private final CompletableFuture<Void> closed = new CompletableFuture<>();

    /** A job from its submission until its record is saved. */
    private static final class LiveJob {
        final int uid;
        final CompletableFuture<Job> admitted = new CompletableFuture<>();
        final Set<Call> watchers = new HashSet<>();
        int tasks;

        LiveJob(int uid) {
            this.uid = uid;
        }

        void dismissCallers() {
            admitted.completeExceptionally(notScheduling());
            watchers.forEach(call -> call.fail(notScheduling()));
        }
    }

    private static final class AlreadyEnded extends IOException {
        private static final long serialVersionUID = 1;
    }

    private interface Step {
        void run() throws IOException;
    }

    private Coordinator(SchedulerLock lock, JobKeeper keeper, MetricRegistry metrics) {
        this.lock = lock;
        this.keeper = keeper;
        this.metrics = metrics;
    }

    /** Takes over the unfinished jobs. */
    public static Coordinator start(VarveClient client, JobStore store, SchedulerLock lock, MetricRegistry metrics)
            throws IOException {
        JobKeeper keeper = new JobKeeper(client, store, lock);
        List<Job> unfinished = keeper.takeOver();
        LOG.info("Scheduling, with {} unfinished jobs", unfinished.size());
        Coordinator coordinator = new Coordinator(lock, keeper, metrics);
        coordinator.loop.execute(() -> coordinator.orResign(() -> unfinished.forEach(coordinator::recover)));
        coordinator.loop.scheduleWithFixedDelay(
                () -> coordinator.orResign(coordinator::tick), TICK_MILLIS, TICK_MILLIS, TimeUnit.MILLISECONDS);
        return coordinator;
    }

    public static FsException notScheduling() {
        return FsException.of(Code.NOT_LEADER, "That compute daemon is not the scheduler.");
    }

    public boolean isClosed() {
        return closed.isDone();
    }

    public int workers() {
        return isClosed() ? 0 : workers.count();
    }

    public void handle(Call call, ComputeRequest request) {
        if (request.hasJoin() || request.hasReport()) {
            answerOn(loop, call, () -> handleWorker(call, request));
        } else {
            answerOn(loop, call, () -> handleUser(call, request, call.peer().actingAs(request.getCaller())));
        }
    }

    /** Tasks go on running, for the next scheduler to adopt. */
    @Override
    public void close() {
        if (closed.complete(null)) {
            lock.resign();
            loop.execute(() -> live.values().forEach(LiveJob::dismissCallers));
            // What is queued still runs, and tells its callers to look elsewhere.
            List.of(loop, historians).forEach(ExecutorService::shutdown);
            List.of(planners, finishers).forEach(ExecutorService::shutdownNow);
            workers.dropAll();
        }
    }

    private void handleWorker(Call call, ComputeRequest request) throws FsException {
        call.peer().requireNode();
        if (request.hasJoin()) {
            workers.join(call.connection(), request.getJoin());
        } else {
            workers.report(call.connection(), request.getReport());
        }
        printers.answerWaiting();
        call.reply();
    }

    private void handleUser(Call call, ComputeRequest request, Caller user) throws FsException {
        switch (request.getOpCase()) {
            case SUBMIT, START -> {
                JobSpec spec = request.hasStart() ? request.getStart() : request.getSubmit();
                submit(call, spec.toBuilder().setOwner(user).build());
            }
            case START_JOB -> {
                if (request.getStartJob().getPlanFormat() > JobStore.PLAN_FORMAT) {
                    throw JobStore.schedulerTooOld();
                }
                submit(
                        call,
                        request.getStartJob().getJob().toBuilder()
                                .setOwner(user)
                                .build());
            }
            case COLLECT -> {
                Collect news = request.getCollect();
                find(call, user, news.getJob(), JobRecord::getStatus, (entry, job) -> {
                    if (job.spec().getPrinted()) {
                        printers.collect(call, job, news);
                    }
                    watch(call, entry, job, Math.max(1, Math.min(MAX_WATCH_MILLIS, news.getWaitMillis())));
                });
            }
            case LIST -> list(call, user);
            case LOGS ->
                find(call, user, request.getLogs(), record -> record, (entry, job) -> call.reply(job.record()));
            case WATCH -> {
                long waitMillis = Math.min(MAX_WATCH_MILLIS, request.getWatch().getWaitMillis());
                find(
                        call,
                        user,
                        request.getWatch().getJob(),
                        JobRecord::getStatus,
                        (entry, job) -> watch(call, entry, job, waitMillis));
            }
            case KILL -> kill(call, user, request.getKill());
            default -> throw FsException.of(Code.MALFORMED, "This compute daemon does not know that request.");
        }
    }

    private void kill(Call call, Caller user, String id) throws FsException {
        if (maySee(user, 0) && keeper.recovered(id)) {
            answerOn(historians, call, () -> call.reply(keeper.giveUp(id)));
            return;
        }
        find(call, user, id, JobRecord::getStatus, (entry, job) -> {
            watch(call, entry, job, MAX_WATCH_MILLIS);
            scheduler.kill(job);
            endings.kill(id);
        });
    }

    private void submit(Call call, JobSpec spec) throws FsException {
        JobLimits.check(spec);
        int uid = spec.getOwner().getUid();
        LiveJob entry = live.get(spec.getId());
        if (entry == null) {
            if (live.size() >= MAX_JOBS
                    || live.values().stream().filter(job -> job.uid == uid).count() >= MAX_JOBS_PER_USER) {
                throw FsException.of(
                        Code.EAGAIN,
                        "Too many jobs are unfinished (the limits are %d for a user and %d in all); try later.",
                        MAX_JOBS_PER_USER,
                        MAX_JOBS);
            }
            entry = new LiveJob(uid);
            live.put(spec.getId(), entry);
            admit(entry, spec);
        }
        requireOwner(spec.getOwner(), entry.uid, spec.getId());
        entry.admitted.whenComplete((job, failure) -> {
            // A submission that is repeated after a lost answer may find its job over.
            if (failure == null || failure instanceof AlreadyEnded) {
                call.reply();
            } else {
                call.fail(failure);
            }
        });
    }

    private void admit(LiveJob entry, JobSpec spec) {
        planners.execute(() -> {
            try {
                if (keeper.record(spec.getId()) != null) {
                    throw new AlreadyEnded();
                }
                JobPlan plan = keeper.plan(spec, workers.slots());
                Job job = new Job(plan);
                if (!Waits.await(loop.submit(() -> reserve(entry, job.weight())))) {
                    throw FsException.of(
                            Code.EAGAIN, "Unfinished jobs may have %d tasks in all; try again later.", MAX_TASKS);
                }
                keeper.save(plan);
                loop.execute(() -> orResign(() -> {
                    LOG.info("{} starts, with {} tasks", spec.getId(), job.tasks());
                    scheduler.submit(job);
                    entry.admitted.complete(job);
                }));
            } catch (Throwable e) {
                refuse(entry, spec.getId(), e);
            }
        });
    }

    private boolean reserve(LiveJob entry, int tasks) {
        entry.tasks = tasks;
        return live.values().stream().mapToInt(job -> job.tasks).sum() <= MAX_TASKS;
    }

    private void refuse(LiveJob entry, String id, Throwable reason) {
        try {
            loop.execute(() -> {
                live.remove(id);
                entry.admitted.completeExceptionally(reason);
            });
        } catch (RejectedExecutionException e) {
            entry.admitted.completeExceptionally(notScheduling());
        }
    }

    private void recover(Job job) {
        if (!keeper.recovered(job.spec().getId())) {
            return;
        }
        LiveJob entry = new LiveJob(job.uid());
        entry.tasks = job.weight();
        entry.admitted.complete(job);
        live.put(job.spec().getId(), entry);
        JobRecord outcome = keeper.takeOutcome(job.spec().getId());
        if (outcome == null) {
            scheduler.recover(job);
        } else {
            endings.recover(job.spec(), outcome);
        }
    }

    /** Acts on a live job, or else answers from its record. */
    private void find(
            Call call,
            Caller user,
            String id,
            Function<JobRecord, MessageLite> ifEnded,
            BiConsumer<LiveJob, Job> ifLive)
            throws FsException {
        LiveJob entry = live.get(id);
        if (entry != null) {
            requireOwner(user, entry.uid, id);
            if (entry.admitted.isDone()) {
                ifLive.accept(entry, entry.admitted.join());
            } else {
                entry.admitted.whenComplete(
                        (job, failure) -> answerOn(loop, call, () -> find(call, user, id, ifEnded, ifLive)));
            }
            return;
        }
        answerOn(historians, call, () -> {
            JobRecord record = keeper.record(id);
            if (record == null) {
                throw FsException.of(Code.ENOENT, "There is no job %s; 'varve job list' shows those there are.", id);
            }
            requireOwner(user, record.getStatus().getUid(), id);
            call.reply(ifEnded.apply(record));
        });
    }

    private void watch(Call call, LiveJob entry, Job job, long waitMillis) {
        entry.watchers.add(call);
        loop.schedule(
                () -> {
                    if (entry.watchers.remove(call)) {
                        answer(
                                call,
                                () -> call.reply(
                                        asRunning(waitMillis == 0 ? job.record().getStatus() : job.summary())));
                    }
                },
                waitMillis,
                TimeUnit.MILLISECONDS);
    }

    private void list(Call call, Caller user) {
        Map<String, JobStatus> jobs = new HashMap<>();
        live.forEach((id, entry) -> entry.admitted.thenAccept(job -> jobs.put(id, asRunning(job.summary()))));
        Map<String, JobStatus> all = new HashMap<>(jobs);
        answerOn(historians, call, () -> {
            keeper.history().forEach(job -> all.put(job.getId(), job));
            call.reply(JobList.newBuilder()
                    .addAllJobs(all.values().stream()
                            .filter(job -> maySee(user, job.getUid()))
                            .sorted(Comparator.comparingLong(JobStatus::getSubmittedMillis))
                            .toList())
                    .build());
        });
    }

    private void ended(Job job) {
        JobSpec spec = job.spec();
        JobRecord ended = job.record();
        CompletableFuture<?> stopped = workers.forget(spec.getId());
        if (JobEndings.isOne(spec)) {
            endings.ended(job);
        } else if (spec.hasHadoop()) {
            stopped.thenRunAsync(
                    () -> orResign(() -> {
                        keeper.saveOutcome(ended);
                        loop.execute(() -> orResign(() -> endings.start(spec, ended)));
                    }),
                    step -> orResign(() -> finishers.execute(step)));
        } else {
            stopped.thenRun(() -> orResign(() -> finish(spec, ended)));
        }
    }

    private void finish(JobSpec spec, JobRecord ended) {
        String id = spec.getId();
        finishers.execute(() -> orResign(() -> {
            JobStatus status = keeper.finish(spec, ended).getStatus();
            String state = status.getState().name().toLowerCase(Locale.ROOT);
            LOG.info("{} ended: {}", id, state);
            metrics.meter("compute.jobs_" + state).mark();
            onLoop(() -> {
                Set<Call> watchers = Objects.requireNonNull(live.remove(id)).watchers;
                watchers.forEach(call -> call.reply(status));
                watchers.clear();
            });
            keeper.trimHistory();
        }));
    }

    private void tick() throws FsException {
        if (lock.isLost()) {
            throw FsException.of(Code.UNREACHABLE, "The scheduler's lock is no longer certain.");
        }
        if (keeper.isTimeToRetry()) {
            planners.execute(() -> orResign(() -> {
                List<Job> readable = keeper.retryUnreadable();
                loop.execute(() -> orResign(() -> readable.forEach(this::recover)));
            }));
        }
        workers.dropSilent();
        printers.endAbandoned();
        scheduler.tick();
    }

    private void answerOn(Executor executor, Call call, Step step) {
        try {
            executor.execute(() -> answer(call, step));
        } catch (RejectedExecutionException e) {
            call.fail(notScheduling());
        }
    }

    private void answer(Call call, Step step) {
        try {
            if (isClosed()) {
                throw notScheduling();
            }
            step.run();
        } catch (IOException e) {
            call.fail(e);
        } catch (Throwable e) {
            call.fail(notScheduling());
            resign(e);
        }
    }

    private void onLoop(Runnable step) {
        loop.execute(() -> orResign(step::run));
    }

    /** A step that is cut short may leave the state half changed, and a job that nothing would move on. */
    private void orResign(Step step) {
        try {
            if (!isClosed()) {
                step.run();
            }
        } catch (Throwable e) {
            resign(e);
        }
    }

    /** The next scheduler, which may be this daemon, starts from what is stored. */
    private void resign(Throwable reason) {
        if (!isClosed()) {
            LOG.warn("No longer scheduling", reason);
            close();
        }
    }

    /** A job has not ended for its user until its output is settled. */
    private static JobStatus asRunning(JobStatus status) {
        return status.toBuilder().setState(JobStatus.State.RUNNING).build();
    }

    private static boolean maySee(Caller user, int owner) {
        return user.getUid() == owner
                || user.getUid() == 0
                || user.getUid() == LocalUsers.self().getUid();
    }

    private static void requireOwner(Caller user, int owner, String id) throws FsException {
        if (!maySee(user, owner)) {
            throw FsException.of(Code.EACCES, "%s belongs to another user.", id);
        }
    }
}
