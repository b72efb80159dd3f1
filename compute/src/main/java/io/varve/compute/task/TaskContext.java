package io.varve.compute.task;

import com.google.common.io.CountingOutputStream;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.compute.input.SplitReader;
import io.varve.compute.job.Counters;
import io.varve.compute.job.JobFolder;
import io.varve.compute.job.JobLimits;
import io.varve.compute.process.Sandbox;
import io.varve.compute.process.StderrTail;
import io.varve.compute.process.TaskFolder;
import io.varve.compute.process.TaskProcess;
import io.varve.compute.shuffle.MapOutputLost;
import io.varve.compute.shuffle.ShuffleFetcher;
import io.varve.compute.sort.Merger;
import io.varve.compute.sort.Segment;
import io.varve.compute.sort.Sorter;
import io.varve.compute.wire.AttemptReport;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.Launch;
import io.varve.compute.wire.Split;
import io.varve.protocol.error.FsException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.DoubleSupplier;
import org.jspecify.annotations.Nullable;

/** One attempt's input, sort, shuffle, output and processes: the parts that all kinds of job share. */
public final class TaskContext {
    /** How much of a reduce's progress the shuffle stands for. */
    private static final double SHUFFLE_SHARE = 0.3;

    private final TaskHost host;
    private final Launch launch;
    private final JobFolder jobFolder;
    private final Path scratch;
    private final StderrTail stderr = new StderrTail();
    private final Map<String, Long> counters = new ConcurrentHashMap<>();
    private volatile DoubleSupplier progress = () -> 0;

    /** Work on something that is open only while it runs. */
    public interface Use<T> {
        void accept(T opened) throws IOException;
    }

    /** A reduce's input, in order of keys. */
    public interface SortedRecords {
        void forEach(Merger.Sink sink) throws IOException;
    }

    public TaskContext(TaskHost host, Launch launch) {
        this.host = host;
        this.launch = launch;
        jobFolder = new JobFolder(host.client(), launch.getJob());
        scratch = host.scratch().resolve("attempt-" + Long.toHexString(launch.getAttempt()));
    }

    public Launch launch() {
        return launch;
    }

    public Path scratch() {
        return scratch;
    }

    public OutputStream stderr() {
        return stderr;
    }

    /** For a program that keeps its own count. The share is from 0 to 1. */
    public void advance(double share, Map<String, Long> counted) {
        progress = () -> share;
        counters.putAll(counted);
    }

    /** Runs the attempt, and says how it ended. */
    public AttemptReport run(TaskProgram program) {
        try {
            Files.createDirectory(scratch);
            if (launch.getTask().getReduce()) {
                program.reduce(this);
            } else {
                program.map(this);
            }
            return report().setState(AttemptReport.State.SUCCEEDED)
                    .putAllCounters(counters)
                    .build();
        } catch (MapOutputLost e) {
            return failed(AttemptReport.State.INPUT_LOST, e.getMessage())
                    .setLostMap(e.map())
                    .setLostAttempt(launch.getMapOutputs(e.map()).getAttempt())
                    .build();
        } catch (HopelessTask e) {
            return failed(AttemptReport.State.HOPELESS, e.getMessage()).build();
        } catch (IOException | RuntimeException | Error e) {
            return failed(AttemptReport.State.FAILED, FsException.from(e).getMessage())
                    .build();
        } finally {
            Sandbox.delete(scratch);
        }
    }

    /** How far it has come. Any thread may ask. */
    public AttemptReport.Builder report() {
        return AttemptReport.newBuilder()
                .setAttempt(launch.getAttempt())
                .setJob(launch.getJob().getId())
                .setTask(launch.getTask())
                .setProgress(Math.min(1, progress.getAsDouble()))
                .setStderr(stderr.bytes());
    }

    public void readSplit(Use<SplitReader> use) throws IOException {
        Split split = launch.getSplit();
        try (VarveFile file = host.client().as(launch.getJob().getOwner()).open(split.getFile(), Access.READ)) {
            SplitReader reader = SplitReader.of(file, split);
            progress = () -> (double) reader.bytesRead() / Math.max(1, split.getLength());
            use.accept(reader);
            counters.put(Counters.INPUT_BYTES, reader.bytesRead());
            counters.put(Counters.LOCAL_INPUT_BYTES, reader.localBytesRead());
            boolean local = reader.localBytesRead() >= reader.bytesRead() * SplitReader.LOCAL_SHARE;
            counters.put(Counters.LOCAL_MAPS, local ? 1L : 0L);
        }
    }

    /** Sorts what a map emits, and keeps it for the reduces. */
    public void sortForReduces(Use<Sorter> use) throws IOException {
        Sorter sorter = new Sorter(scratch, launch.getJob().getReduces(), host.sortBytes(), Merger.FAN_IN);
        use.accept(sorter);
        host.mapOutputs().keep(launch.getAttempt(), sorter.finish());
        counters.put(Counters.MAP_OUTPUT_RECORDS, sorter.records());
        counters.put(Counters.SPILLS, (long) sorter.spills());
    }

    /** Fetches this reduce's partition from every map. */
    public void shuffle(Use<SortedRecords> use) throws IOException {
        try (FileChannel file = FileChannel.open(
                scratch.resolve("fetched"),
                StandardOpenOption.CREATE_NEW,
                StandardOpenOption.READ,
                StandardOpenOption.WRITE)) {
            List<Segment> segments = new ShuffleFetcher(
                            host.connections(),
                            launch.getMapOutputsList(),
                            launch.getTask().getIndex(),
                            scratch)
                    .fetchInto(file, share -> progress = () -> SHUFFLE_SHARE * share);
            long fetchedBytes = file.size();
            AtomicLong records = new AtomicLong();
            AtomicLong bytes = new AtomicLong();
            progress = () -> SHUFFLE_SHARE + (1 - SHUFFLE_SHARE) * bytes.get() / Math.max(1, fetchedBytes);
            use.accept(sink -> Merger.merge(segments, Merger.FAN_IN, scratch, record -> {
                records.setOpaque(records.getPlain() + 1);
                // Two bytes of lengths, at the least, go with each record.
                bytes.setOpaque(bytes.getPlain() + record.keyBytes() + record.valueBytes() + 2);
                sink.accept(record);
            }));
            counters.put(Counters.SHUFFLE_BYTES, fetchedBytes);
            counters.put(Counters.REDUCE_INPUT_RECORDS, records.get());
        }
    }

    /** Writes this task's part of the job's output. */
    public void writePart(JobFolder.Content content) throws IOException {
        jobFolder.writePart(launch.getTask().getIndex(), launch.getAttempt(), out -> {
            CountingOutputStream counted = new CountingOutputStream(out);
            content.writeTo(counted);
            counters.put(Counters.OUTPUT_BYTES, counted.getCount());
        });
    }

    /** Runs a shell command as the job's owner, beside the shipped files, and returns its exit status. */
    public int runCommand(
            ByteString command, Map<String, ByteString> variables, TaskProcess.Feed feed, OutputStream stdout)
            throws IOException {
        JobSpec job = launch.getJob();
        long memoryBytes = launch.getTask().getReduce() ? job.getReduceMemoryBytes() : job.getMapMemoryBytes();
        TaskProcess.Allowance allowance = new TaskProcess.Allowance(
                Math.min(host.slotMemoryBytes(), memoryBytes == 0 ? JobLimits.DEFAULT_MEMORY_BYTES : memoryBytes),
                job.getSilenceMillis() == 0 ? JobLimits.DEFAULT_SILENCE : Duration.ofMillis(job.getSilenceMillis()));
        try (TaskFolder folder = new TaskFolder(host.sandbox())) {
            for (ByteString name : job.getFilesList()) {
                try (InputStream content = jobFolder.openShipped(name)) {
                    folder.add(name, content);
                }
            }
            return folder.start(job.getOwner(), command, variables).run(feed, stdout, stderr, allowance);
        }
    }

    private AttemptReport.Builder failed(AttemptReport.State state, @Nullable String sentence) {
        return report().setState(state).setFailure(String.valueOf(sentence));
    }
}
