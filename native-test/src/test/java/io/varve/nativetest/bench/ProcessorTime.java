package io.varve.nativetest.bench;

import com.google.common.base.Splitter;
import com.google.common.io.MoreFiles;
import io.varve.nativetest.harness.TestProcess;
import io.varve.nativetest.harness.Unchecked;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * What each thread of a cluster's processes has used so far. The JIT compiler's threads are counted apart from their
 * process's role. A thread that ends is not counted, but pools end only threads that have long been idle.
 */
record ProcessorTime(Map<Path, Used> threads) {
    private static final String COMPILERS = "compilers";

    record Used(String role, long nanos, long switches) {}

    static ProcessorTime of(List<TestProcess> processes) {
        Map<Path, Used> threads = new HashMap<>();
        for (TestProcess process : processes) {
            String role = process.name().replaceFirst("-\\d+$", "");
            for (Path thread : Unchecked.get(() -> MoreFiles.listFiles(Path.of("/proc/" + process.pid(), "task")))) {
                try {
                    List<String> counts =
                            Splitter.on(' ').trimResults().splitToList(Files.readString(thread.resolve("schedstat")));
                    boolean compiler = Files.readString(thread.resolve("comm")).contains("CompilerThre");
                    threads.put(
                            thread,
                            new Used(
                                    compiler ? COMPILERS : role,
                                    Long.parseLong(counts.get(0)),
                                    compiler ? 0 : Long.parseLong(counts.get(2))));
                } catch (IOException ended) {
                    // The thread has ended since it was listed.
                }
            }
        }
        return new ProcessorTime(threads);
    }

    /** Empty if there are no processes. */
    String describeSince(ProcessorTime earlier) {
        Map<String, Long> nanos = new TreeMap<>();
        long switches = 0;
        for (Map.Entry<Path, Used> thread : threads.entrySet()) {
            Used now = thread.getValue();
            Used before = earlier.threads.getOrDefault(thread.getKey(), new Used(now.role(), 0, 0));
            nanos.merge(now.role(), now.nanos() - before.nanos(), Long::sum);
            switches += now.switches() - before.switches();
        }
        StringBuilder text = new StringBuilder();
        nanos.forEach((role, used) -> text.append("%s %d ms, ".formatted(role, used / 1_000_000)));
        return nanos.isEmpty() ? "" : " (%s%d switches)".formatted(text, switches);
    }
}
