package io.varve.nativetest.bench;

import io.varve.nativetest.bench.Workload.Kind;
import io.varve.nativetest.bench.Workload.Row;
import java.util.List;

/** What the benchmark measures. */
final class Workloads {
    private static final String LARGE = "[ -f large ] || head -c 1G /dev/urandom > large";
    private static final String SMALL = "cc -O2 -pthread -o small \"$RESOURCES/small.c\"";

    /** Lines of ten words, from 20,000 with skewed frequencies. One line in 500 is an error. */
    private static final String TEXT = """
            [ -f text ] || awk 'BEGIN { for (n = 0; n < 160000; n++) { line = n % 500 ? "INFO" : "ERROR"
                for (w = 0; w < 9; w++) line = line " w" int(20000 ^ rand()) "x"; print line } }' > text
            repeat() { for n in $(seq $(($1 / $(wc -c < text) + 1))); do cat text; done > $2; truncate -s $(($1 - 1)) $2; echo >> $2; }
            """;

    private static final String THREE_SYNCED_COPIES =
            "for n in 1 2 3; do dd if=large of=$AT/large$n bs=1M conv=fsync status=none & copies+=($!); done\n"
                    + "for copy in ${copies[@]}; do wait $copy; done; mv $AT/large1 $AT/large";

    /** Drops the client's page cache. Servers keep theirs, but for the local disk this is the only cache. */
    private static final String UNCACHE = "dd if=$AT/large iflag=nocache count=0 status=none";

    private static final String NO_OUTPUT = "fs -rm -r -f -skipTrash /out";

    /** Takes the number of records. */
    static final String GENERATE = "examples teragen %d /tera 2>&1 | sed -n 's/.*CHECKSUM=//p' >> checksums";

    static final String VALIDATE_SORT =
            "examples teravalidate /out /report; fs -cat '/report/part-*' | cmp <(printf 'checksum\\t%x\\n' $(sort -u checksums))";

    static final List<Workload> ALL = List.of(
            new Workload("large", Kind.MOUNT, LARGE, "", writeAndRead(""), "rm $AT/large*"),
            new Workload(
                    "tls", Kind.MOUNT_OVER_TLS, LARGE, "", writeAndRead(", Varve on TCP and TLS"), "rm $AT/large*"),
            new Workload(
                    "blocks",
                    Kind.MOUNT,
                    SMALL,
                    "./small fill $AT/blocks 65536",
                    List.of(
                            Row.anywhere(
                                    "20,000 random reads of 4 KiB, direct", "", "./small random $AT/blocks 20000", ""),
                            Row.anywhere(
                                    "3,000 appends of 4 KiB, each with fsync",
                                    "rm -f $AT/log",
                                    "./small append $AT/log 3000",
                                    "./small check $AT/log 3000")),
                    "rm $AT/blocks $AT/log"),
            new Workload("create", Kind.MOUNT, SMALL, "", List.of(create(1), create(8)), "rm -r $AT/by*"),
            new Workload(
                    "list",
                    Kind.MOUNT,
                    "",
                    "mkdir $AT/names; cd $AT/names; seq 5000 | xargs touch",
                    List.of(Row.anywhere(
                            "`ls -l` of 5,000 files",
                            // Wait until the kernel's attribute caches have expired on both mounts.
                            "sleep 1.1",
                            "ls -l $AT/names > listing",
                            "[ $(grep -c '^-rw' listing) = 5000 ]")),
                    "rm -r $AT/names"),
            new Workload(
                    "tree",
                    Kind.MOUNT,
                    "(cd /usr; find include | sort | sed -n 1,3000p | tar --no-recursion -T - -c) > tree.tar",
                    "",
                    List.of(
                            Row.anywhere(
                                    "Untar 3,000 C headers",
                                    "rm -rf $AT/tree; mkdir $AT/tree",
                                    "tar -C $AT/tree -xf tree.tar",
                                    "tar -C $AT/tree -df tree.tar"),
                            Row.anywhere(
                                    "`git add` and commit them",
                                    "git init -q $AT/tree",
                                    "cd $AT/tree; git add .; git -c user.name=n -c user.email=e commit -qm all",
                                    "git -C $AT/tree fsck --full")),
                    "rm -rf $AT/tree"),
            new Workload(
                    "shell",
                    Kind.COMMANDS,
                    LARGE,
                    "",
                    List.of(
                            Row.of("`fs -put` of 1 GiB", "fs -rm -f -skipTrash /large", "fs -put large /large", "")
                                    .limitedBy("rm -f $AT/large*", THREE_SYNCED_COPIES),
                            Row.of("`fs -cat` of 1 GiB", "", "fs -cat /large > /dev/null", "fs -cat /large | cmp large")
                                    .limitedBy(UNCACHE, "cat $AT/large > /dev/null"),
                            Row.of("`fs -ls /`", "", "fs -ls / > listing", "grep -q /large listing")),
                    "fs -rm -skipTrash /large"),
            new Workload(
                    "tiny-job",
                    Kind.COMMANDS,
                    TEXT + "repeat 1000 kilobyte",
                    "fs -put kilobyte /",
                    List.of(catIntoWc("A streaming job on 1 KB", "kilobyte")),
                    "fs -rm -skipTrash /kilobyte"),
            new Workload(
                    "text-jobs",
                    Kind.COMMANDS,
                    TEXT + "repeat 500000000 words; "
                            + "awk '{ for (w = 1; w <= NF; w++) n[$w]++ } END { for (w in n) print w \"\\t\" n[w] }' words | sort > word-counts",
                    "fs -put words /",
                    List.of(
                            catIntoWc("Streaming `cat` into `wc` on 500 MB", "words"),
                            Row.of(
                                    "The stock wordcount jar on 500 MB",
                                    NO_OUTPUT,
                                    "examples wordcount /words /out",
                                    "fs -cat '/out/part-*' | sort | cmp word-counts")),
                    "fs -rm -skipTrash /words"),
            new Workload(
                    "terasort",
                    Kind.COMMANDS,
                    "head -c 742500000 /dev/urandom | base64 -w 99 > records",
                    GENERATE.formatted(10_000_000),
                    List.of(Row.of(
                                    "Terasort of 1 GB",
                                    NO_OUTPUT + " /report",
                                    "examples terasort -Dmapreduce.terasort.output.replication=3 /tera /out",
                                    VALIDATE_SORT)
                            .limitedBy("", "sort -o $AT/sorted records; sync $AT/sorted")),
                    NO_OUTPUT + " /tera"),
            new Workload(
                    "map",
                    Kind.MAP,
                    TEXT + "repeat 1073741824 log; grep ERROR log > errors",
                    "fs -put log /",
                    List.of(Row.of(
                                    "`varve map grep` over 1 GiB",
                                    "",
                                    "varve map 'grep ERROR' /log > found",
                                    "cmp errors found")
                            .limitedBy("cat log > /dev/null", "grep ERROR log > found")),
                    "fs -rm -skipTrash /log"));

    private Workloads() {}

    private static List<Row> writeAndRead(String how) {
        String remove = "rm -f $AT/large*";
        return List.of(
                Row.of(
                                "Write 1 GiB with fsync" + how,
                                remove,
                                "dd if=large of=$AT/large bs=1M conv=fsync status=none",
                                UNCACHE + "; cmp large $AT/large")
                        .limitedBy(remove, THREE_SYNCED_COPIES),
                Row.anywhere(
                        "Read 1 GiB, client cache cold" + how,
                        UNCACHE,
                        "dd if=$AT/large of=/dev/null bs=1M status=none",
                        ""));
    }

    private static Row create(int threads) {
        String where = "$AT/by%d".formatted(threads);
        return Row.anywhere(
                "Create 3,000 files of 4 KiB, %d at a time".formatted(threads),
                "rm -rf %1$s; mkdir %1$s".formatted(where),
                "./small create %s 3000 %d".formatted(where, threads),
                "./small created %s 3000 %d".formatted(where, threads));
    }

    /** Hadoop adds a tab to each line, so only the lines and words are compared. */
    private static Row catIntoWc(String name, String input) {
        return Row.of(
                name,
                NO_OUTPUT,
                "stream -input /%s -output /out -mapper cat -reducer wc".formatted(input),
                "sum() { awk '{ l += $1; w += $2 } END { printf \"%%d %%d\", l, w }'; }; [ \"$(fs -cat '/out/part-*' | sum)\" = \"$(wc < %s | sum)\" ]"
                        .formatted(input));
    }
}
