package io.varve.compute.stream;

import com.google.protobuf.ByteString;
import io.varve.compute.job.JobLimits;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.SampledKeys;
import io.varve.compute.wire.Streaming;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/**
 * Samples keys to choose the partition boundaries for -totalOrder, as Hadoop's InputSampler does. A small job runs the
 * mapper on some splits, and each map returns a reservoir sample of its keys. A poor sample makes the parts uneven, but
 * never out of order.
 */
public final class KeySample implements LineStream.Sink {
    private static final int KEYS_PER_MAP = 4096;
    private static final int SPLITS_PER_PART = 2;
    private static final int LEAST_SPLITS = 8;
    private static final int MOST_SPLITS = 64;

    private final KeySeparator keyEnd;
    private final @Nullable KeyRanges order;
    private final LineBuffer sortKey = new LineBuffer();
    private final List<ByteString> keys = new ArrayList<>();
    /** Seeded, so that a job cuts its output in the same places every time. */
    private final SplittableRandom random = new SplittableRandom(1);

    private long lines;

    private record Weighted(ByteString key, double lines) {}

    KeySample(Streaming job) {
        keyEnd = new KeySeparator(job.getMapKey());
        order = job.hasOrder() ? new KeyRanges(job.getOrder()) : null;
    }

    /** The sampling job for the given job. It prints its samples instead of storing them. */
    public static JobSpec.Builder jobFor(JobSpec.Builder job) {
        ByteString reduces = ByteString.copyFromUtf8(Integer.toString(job.getReduces()));
        JobSpec.Builder sample =
                job.clone().setName("A sample of keys").setPrinted(true).setReduces(0);
        sample.getSplittingBuilder()
                .setSample(Math.max(LEAST_SPLITS, Math.min(MOST_SPLITS, SPLITS_PER_PART * job.getReduces())));
        sample.getStreamingBuilder()
                .setMode(Streaming.Mode.SAMPLE)
                .putEnvironment("mapreduce_job_reduces", reduces)
                .putEnvironment("mapred_reduce_tasks", reduces);
        return sample;
    }

    /** Computes the boundaries from the sampling job's output. */
    public static List<ByteString> boundaries(InputStream printed, int parts) throws IOException {
        List<Weighted> all = new ArrayList<>();
        for (SampledKeys map; (map = SampledKeys.parseDelimitedFrom(printed)) != null; ) {
            double weight = (double) map.getLines() / map.getKeysCount();
            map.getKeysList().forEach(key -> all.add(new Weighted(key, weight)));
        }
        all.sort(Comparator.comparing(Weighted::key, ByteString.unsignedLexicographicalComparator()));
        double share = all.stream().mapToDouble(Weighted::lines).sum() / parts;
        List<ByteString> boundaries = new ArrayList<>();
        double passed = 0;
        for (Weighted sampled : all) {
            while (boundaries.size() < parts - 1 && passed >= share * (boundaries.size() + 1)) {
                boundaries.add(sampled.key());
            }
            passed += sampled.lines();
        }
        // Return at least one boundary, since an empty list would select hash partitioning.
        return boundaries.isEmpty() ? List.of(ByteString.EMPTY) : boundaries;
    }

    @Override
    public void line(byte[] bytes, int from, int to, LineStream.@Nullable Tail tail) {
        long place = ++lines <= KEYS_PER_MAP ? lines - 1 : random.nextLong(lines);
        if (place >= KEYS_PER_MAP) {
            return;
        }
        int separator = keyEnd.find(bytes, from, to);
        int end = separator < 0 ? to : separator;
        sortKey.clear();
        if (order != null) {
            order.addSortKey(bytes, from, end, sortKey);
        } else {
            sortKey.add(bytes, from, end);
        }
        ByteString key = ByteString.copyFrom(sortKey.bytes(), 0, Math.min(sortKey.size(), JobLimits.BOUNDARY_BYTES));
        if (place == keys.size()) {
            keys.add(key);
        } else {
            keys.set((int) place, key);
        }
    }

    void writeTo(OutputStream out) throws IOException {
        SampledKeys.newBuilder().setLines(lines).addAllKeys(keys).build().writeDelimitedTo(out);
    }
}
