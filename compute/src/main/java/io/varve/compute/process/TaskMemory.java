package io.varve.compute.process;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;

/** The memory of all a task's processes. Mapped files are left out, since the kernel can drop their pages. */
public final class TaskMemory {
    private TaskMemory() {}

    /** A page that several processes share, as after a fork, counts once. */
    public static boolean exceeds(Process task, long limitBytes) {
        List<ProcessHandle> processes = task.descendants().toList();
        // This counts a shared page for each process, so it is an upper bound, and the kernel need walk no page table.
        if (processes.stream().mapToLong(TaskMemory::residentBytes).sum() <= limitBytes) {
            return false;
        }
        // Shares grow as others exit and shrink as they fork, so one pass can count a page twice. Either way, the
        // lesser of a process's two readings is no more than its share at the moment between the passes.
        long[] first = processes.stream().mapToLong(TaskMemory::shareBytes).toArray();
        long total = 0;
        for (int i = 0; i < first.length; i++) {
            total += Math.min(first[i], shareBytes(processes.get(i)));
        }
        return total > limitBytes;
    }

    private static long residentBytes(ProcessHandle process) {
        return sum(process, "status", "RssAnon:", "RssShmem:").orElse(0);
    }

    /** Kernels before 5.3 give only the total. A process that has hidden its memory from the daemon counts in full. */
    private static long shareBytes(ProcessHandle process) {
        return sum(process, "smaps_rollup", "Pss_Anon:", "Pss_Shmem:")
                .orElseGet(() -> Math.min(
                        residentBytes(process),
                        sum(process, "smaps_rollup", "Pss:").orElse(Long.MAX_VALUE)));
    }

    /** Empty if the process has exited, or the file has none of the fields. */
    private static OptionalLong sum(ProcessHandle process, String file, String... fields) {
        try {
            return Files.readAllLines(Path.of("/proc", Long.toString(process.pid()), file), StandardCharsets.ISO_8859_1)
                    .stream()
                    .filter(line -> List.of(fields).contains(line.substring(0, line.indexOf(':') + 1)))
                    .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")) << 10)
                    .reduce(Long::sum);
        } catch (IOException e) {
            return OptionalLong.empty();
        }
    }
}
