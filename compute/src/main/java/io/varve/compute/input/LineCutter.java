package io.varve.compute.input;

import io.varve.compute.job.JobLimits;
import io.varve.compute.sort.ByteSearch;
import io.varve.compute.wire.Split;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;

/** Cuts a file after every so many lines, for input in which each line is a piece of work. */
final class LineCutter {
    private static final int BUFFER_BYTES = 64 << 10;

    private LineCutter() {}

    /** Adds to the given splits. */
    static void cut(SplitReader.Source source, Split file, int linesPerSplit, List<Split> splits) throws IOException {
        InputStream in = new StoredBytes(source, file, 0, file.getFileBytes());
        Split.Builder split = file.toBuilder().setExact(true);
        byte[] buffer = new byte[BUFFER_BYTES];
        long lines = 0;
        long passed = 0;
        for (int count = in.read(buffer); count >= 0; passed += count, count = in.read(buffer)) {
            for (int at = 0; (at = ByteSearch.indexOf(buffer, at, count, (byte) '\n') + 1) > 0; ) {
                if (++lines % linesPerSplit == 0) {
                    endAt(passed + at, split, splits);
                }
            }
        }
        if (split.getOffset() < passed) {
            endAt(passed, split, splits);
        }
    }

    private static void endAt(long end, Split.Builder split, List<Split> splits) throws IOException {
        JobLimits.checkSplits(splits.size() + 1L);
        splits.add(split.setLength(end - split.getOffset()).build());
        split.setOffset(end);
    }
}
