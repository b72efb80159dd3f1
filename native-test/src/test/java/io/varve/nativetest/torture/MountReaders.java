package io.varve.nativetest.torture;

import com.google.common.util.concurrent.Uninterruptibles;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * A process that follows the growing logs through real mounts and prints what it sees, until its input ends. Any error,
 * including SIGBUS, ends it. It is separate from the JVM that injects faults, since a page fault that waits for the
 * cluster can stop a whole JVM.
 */
public final class MountReaders {
    /** Each read starts up to this far before where the last one ended, so that pages are read again after they have grown. */
    private static final int OVERLAP_BYTES = 6000;

    private static final int LONGEST_READ_BYTES = 256 << 10;

    private static volatile boolean stopping;

    private enum Way {
        KEEP_OPEN,
        REOPEN,
        MAP
    }

    private MountReaders() {}

    /** Takes the seed and the mount points. */
    public static void main(String[] arguments) throws IOException, InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, thrown) -> {
            thrown.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        Random seeds = new Random(Long.parseLong(arguments[0]));
        List<Way> ways = List.of(Way.values());
        List<Thread> threads = new ArrayList<>();
        for (String mount : List.of(arguments).subList(1, arguments.length)) {
            for (String log : Rig.logs()) {
                // The shared log gets a reader of every kind, and each other log gets one.
                for (Way way :
                        log.equals(Workload.SHARED_LOG) ? ways : List.of(ways.get(threads.size() % ways.size()))) {
                    Random random = new Random(seeds.nextLong());
                    threads.add(new Thread(() -> follow(Path.of(mount), log, way, random)));
                }
            }
        }
        threads.forEach(Thread::start);
        System.in.readAllBytes();
        stopping = true;
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static void follow(Path mount, String log, Way way, Random random) {
        String reader = mount.getFileName() + "/" + way;
        for (int reached = 0; !stopping; ) {
            long openedNanos = System.nanoTime();
            try (FileChannel file = FileChannel.open(mount.resolve(log))) {
                do {
                    int offset = Math.max(0, reached - random.nextInt(OVERLAP_BYTES));
                    ByteBuffer bytes = way == Way.MAP ? map(file, offset) : read(file, offset);
                    reached = offset + bytes.remaining();
                    boolean atEnd = bytes.remaining() < LONGEST_READ_BYTES;
                    System.out.println(Sighting.of(reader, log, openedNanos, offset, bytes, atEnd)
                            .toLine());
                    Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(random.nextInt(400)));
                } while (way == Way.KEEP_OPEN && !stopping);
            } catch (IOException e) {
                throw new UncheckedIOException(reader + " cannot read " + log, e);
            }
        }
    }

    private static ByteBuffer read(FileChannel file, int offset) throws IOException {
        ByteBuffer bytes = ByteBuffer.allocate(LONGEST_READ_BYTES);
        for (int step = 1; step > 0; ) {
            step = file.read(bytes, (long) offset + bytes.position());
        }
        return bytes.flip();
    }

    private static ByteBuffer map(FileChannel file, int offset) throws IOException {
        int length = (int) Math.min(LONGEST_READ_BYTES, file.size() - offset);
        return ByteBuffer.allocate(length)
                .put(file.map(FileChannel.MapMode.READ_ONLY, offset, length))
                .flip();
    }
}
