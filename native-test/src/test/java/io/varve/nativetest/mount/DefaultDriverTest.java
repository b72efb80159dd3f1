package io.varve.nativetest.mount;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Behaviour that only the default driver has, because it needs the kernel's caches or calls that libfuse 2 lacks. */
class DefaultDriverTest {
    private final Hosts hosts = Hosts.fresh();

    @Test
    void anUnlinkedFileAnswersEveryCallOnItsDescriptor() {
        hosts.expect("""
                open 0 f rwc
                print 0 content
                open 1 $B/f r
                unlink f
                ftruncate 0 3
                fchmod 0 0600
                fstat 0 => mode 100600 owner 0:0 links 0 size 3
                close 0
                sleep 2500
                fstat 1 => mode 100600 owner 0:0 links 0 size 3
                show 1 0 => 'con'
                list . => .:4 ..:4
                """);
    }

    @Test
    void aFifoOrDirectoryInUseOutlivesItsName() {
        assertThat(hosts.run("""
                mkfifo pipe; exec 3<>pipe; rm pipe; mkdir d; cd d; rmdir ../d; sleep 0.3
                stat -L -c '%F %h' /dev/fd/3 .
                """)).containsExactly("fifo 0", "directory 0");
    }

    @Test
    void renameCanRefuseToReplaceAndCanExchange() {
        hosts.expect("""
                mkdir d 0755
                symlink target l
                rename l d 1 => EEXIST
                rename l d 2
                readlink $B/d => 'target'
                rename d new 1
                list $B => .:4 ..:4 l:4 new:10
                """);
    }

    @Test
    void aDirectoryThatAnotherHostHasMovedCanBeMovedOn() {
        hosts.expect("""
                mkdir one 0755
                mkdir two 0755
                mkdir moving 0755
                mkdir moving/inside 0755
                rename $B/moving $B/one/moving 0
                rename one/moving back 0
                rename $B/back $B/two/moving 0
                rename two/moving one/moving 0
                list one/moving => .:4 ..:4 inside:4
                """);
    }

    /** The old dentry can go only between the rename's two tries, and others compete for its directory's lock. */
    @Test
    void aDirectoryThatAnotherHostHasMovedCanBeMovedOnWhileItsOldParentIsBusy() {
        hosts.run("mkdir one moving");
        try (Shell.Running busy = hosts.start("while :; do : > scratch; rm scratch; done")) {
            hosts.expect("rename $B/moving $B/one/moving 0\nrename one/moving moving 0\n".repeat(10));
            assertThat(busy.soFar().lines()).isEmpty();
        }
    }

    @Test
    void aMappingSeesAnotherHostsChangeUnprompted() {
        hosts.run("printf old > \"$B\"/f");
        hosts.expect("""
                open 0 f rw
                mmap 0
                peek 0 => 'old'
                open 1 $B/f w
                print 1 new
                close 1
                sleep 1500
                peek 0 => 'new'
                """);
    }

    @Test
    void holesCanBeMadeAndFound() {
        hosts.expect("""
                open 0 f rwc
                pwrite 0 1048576 65536 1 => 65536
                ftruncate 0 4194304
                data 0 0 => 1048576
                hole 0 1048576 => 1114112
                data 0 1114112 => ENXIO
                fallocate 0 3 1048576 8192
                fallocate 0 16 1110016 4096
                open 1 $B/f r
                data 1 0 => 1056768
                hole 1 1056768 => 1110016
                pread 1 0 1056768 => 1056768 bytes, digest 0
                """);
        assertThat(hosts.run("du -k f")).containsExactly("52\tf");
    }

    @Test
    void cpSharesTheStoredBytesOfEvenAVeryLargeFile() throws IOException {
        assertThat(hosts.run("""
                head -c 16M /dev/urandom > seed; cp seed big
                for i in {1..8}; do cp big half; size=$(stat -c %s big)
                  printf 'open 0 half r\\nopen 1 big w\\ncopy 0 0 1 %d %d\\n' $size $size | "$SYSCALLS" > /dev/null
                done
                cp big copy; stat -c %s "$B"/copy; tail -c 16M "$B"/copy | cmp - seed
                """)).containsExactly("4294967296");
        assertThat(storedRanges("copy")).isEqualTo(storedRanges("seed"));
    }

    @Test
    void changingACloneLeavesItsOriginal() {
        assertThat(hosts.run("echo original > f; cp f g; printf ORI 1<> g; rm f; cp g h; echo more >> g; cat h g"))
                .containsExactly("ORIginal", "ORIginal", "more");
    }

    @Test
    void appendingToAVeryLargeFileStoresOnlyWhatIsAppended() throws IOException {
        assertThat(hosts.run("truncate -s 5G f; echo x >> f; stat -c %s \"$B\"/f; tail -c 2 \"$B\"/f"))
                .containsExactly("5368709122", "x");
        assertThat(storedRanges("f").values().stream()
                        .flatMap(ranges -> ranges.asRanges().stream())
                        .mapToLong(range -> range.upperEndpoint() - range.lowerEndpoint())
                        .sum())
                .isEqualTo(2);
    }

    @Test
    void pagesAreKeptWhileAFileIsUnchanged() {
        assertThat(hosts.run("""
                cached() { fincore -nb -o RES f | tr -d ' '; }
                head -c 1M /dev/urandom > "$B"/f; cat f > /dev/null; sleep 0.2; cached
                touch -r "$B"/f stamp; printf new 1<> "$B"/f; touch -r stamp "$B"/f; cached; head -c 3 f
                """)).containsExactly("1048576", "0", "new");
    }

    @Test
    void aRewriteThatKeepsSizeAndDateReachesOpenFilesAndMappings() {
        hosts.expect("""
                open 1 $B/f wc
                print 1 old
                fsync 1
                utime $B/f 1000 0
                open 0 f rw
                mmap 0
                peek 0 => 'old'
                open 2 $B/f w
                print 2 new
                utime $B/f 1000 0
                setlk 0 r 0 0
                peek 0 => 'new'
                show 0 0 => 'new'
                """);
    }

    @Test
    void mappedWritesArriveInTheirPlaceEvenAfterTheDescriptorIsClosed() {
        hosts.expect("""
                open 0 f rwc
                print 0 ..........
                mmap 0
                setfl 0 a
                close 0
                poke 2 mapped
                msync
                open 1 $B/f r
                show 1 0 => '..mapped..'
                """);
    }

    @Test
    void aclsGrantAndAreInherited() {
        assertThat(hosts.run("""
                mkdir -m 700 d; fails as 4001 ls "$B"/d
                setfacl -m u:4001:rwx -m d:g:4100:rw d; as 4001 sh -c "echo granted > $B/d/f"
                getfacl -cnE d/f | grep .; chmod g-w d/f; getfacl -cn "$B"/d/f | grep mask
                setfacl -x u:4001 d; fails as 4001 cat "$B"/d/f
                """))
                .containsExactly(
                        "Permission denied",
                        "user::rw-",
                        "group::---",
                        "group:4100:rw-",
                        "mask::rw-",
                        "other::---",
                        "mask::r--",
                        "Permission denied");
    }

    @Test
    void hostsThatRaceToCreateANameBothOpenIt() {
        assertThat(hosts.run("""
                race() { for i in {1..50}; do echo "$1" >> "$2/$i"; done; }
                race a . & other=$!
                race b "$B"; wait $other; cat ./* | sort | uniq -c | tr -s ' '
                """)).containsExactly(" 50 a", " 50 b");
    }

    @Test
    void aFileThatIsReplacedOverAndOverCanAlwaysBeRead() {
        hosts.run("""
                seq 1000 > f
                (for i in {1..15}; do seq 1000 > "$B"/next; mv "$B"/next "$B"/f; done; touch "$SCRATCH/$NAME") &
                until [ -e "$SCRATCH/$NAME" ]; do seq 1000 | cmp - f; done
                """);
    }

    @Test
    void aLockTakenRightAfterItsLastHolderClosedIsGrantedAndStays() {
        hosts.run("for i in {1..30}; do flock -n f true; flock -n \"$B\"/f true; done");
        hosts.expect("""
                open 0 f rw
                ofdlk 0 w 0 0
                close 0
                open 0 f rw
                ofdlk 0 w 5 1
                open 1 $B/f rw
                getlk 1 w 0 0 => w 5 1
                open 2 f rw
                close 0
                getlk 2 w 0 0
                close 1
                close 2
                """.repeat(30));
    }

    /** The byte ranges that the file uses in each chunk, by chunk id. */
    private Map<Long, RangeSet<Long>> storedRanges(String name) throws IOException {
        Map<Long, RangeSet<Long>> ranges = new HashMap<>();
        try (VarveClient client = Hosts.CLUSTER.connect();
                VarveFile file =
                        client.files().open(ClusterPath.of(hosts.name()).child(name), Access.READ)) {
            long size = file.statAtOpen().size();
            for (long at = 0; at < size; ) {
                Layout layout = file.locate(at, size - at);
                for (LocatedExtent extent : layout.getExtentsList()) {
                    ChunkToken range = extent.getToken();
                    ranges.computeIfAbsent(range.getChunk(), chunk -> TreeRangeSet.create())
                            .add(Range.closedOpen(range.getStart(), range.getEnd()));
                }
                at = layout.getEnd();
            }
        }
        return ranges;
    }
}
