package io.varve.nativetest.mount;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Shell;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Calls that the kernel answers, wholly or in part, from what it has cached. */
class KernelCachesTest {
    private final Hosts hosts = Hosts.fresh();

    @Test
    void aRevokedAclGrantsNothingUnderANewName() {
        assertThat(hosts.run("""
                echo secret > "$B"/f; mkdir -m 700 "$B"/d; echo inside > "$B"/d/f
                setfacl -m u:4001:rwx,o::- "$B"/f "$B"/d; as 4001 cat f d/f
                setfacl -b "$B"/f "$B"/d; chmod 770 "$B"/f "$B"/d; mv "$B"/f "$B"/g; mv "$B"/d "$B"/e
                getfacl -cn g e | grep -c 4001 || true
                fails as 4001 cat g; fails as 4001 cat e/f; as 4001 test -w g || echo unwritable
                """))
                .containsExactly("secret", "inside", "0", "Permission denied", "Permission denied", "unwritable");
    }

    @Test
    void anAclThatDeniesHoldsWhereTheKernelKnewOfNone() {
        assertThat(hosts.run("""
                mkdir "$B"/d; echo inside > "$B"/d/f; as 4001 cat d/f
                setfacl -m u:4001:- "$B"/d; mv "$B"/d "$B"/e
                getfacl -cn e | grep 4001; fails as 4001 cat e/f
                """)).containsExactly("inside", "user:4001:---", "Permission denied");
    }

    /** The reader receives its reply, and is then starved of CPU until long after the change. */
    @Test
    @Tag("long")
    void aReaderThatRunsLateBringsBackNoOldNameOrMode() {
        assertThat(hosts.run("""
                core=$(taskset -cp $$ | grep -o '[0-9]*$')
                trap 'kill $(jobs -p)' EXIT
                for i in {1..6}; do taskset -c "$core" sh -c 'while :; do :; done' & done
                for i in {1..16}; do
                  mkdir "$B/$i"; touch "$B/$i/f"; cd "$A/$i"; said="$SCRATCH/$NAME.$i"
                  printf 'idle\\n%s\\n' "$([ $((i % 4)) -lt 2 ] && echo stat f || echo list .)" > "$said.calls"
                  taskset -c "$core" "$SYSCALLS" < "$said.calls" > "$said" & reader=$!
                  until [ -s "$said" ]; do sleep 0.002; done; sleep 0.02
                  if [ $((i % 2)) = 0 ]; then mv "$B/$i/f" "$B/$i/g"; else chmod 600 "$B/$i/f"; fi
                  until [ "$(wc -l < "$said")" = 2 ]; do sleep 0.002; done
                  stat -c %a f 2> /dev/null || echo gone
                  wait $reader
                done | sort | uniq -c | tr -s ' '
                """)).containsExactly(" 8 600", " 8 gone");
    }

    @Test
    void whatAMappingWroteIntoAHoleIsData() {
        hosts.expect("""
                open 0 f rwc
                ftruncate 0 1048576
                mmap 0
                data 0 0 => ENXIO
                poke 2 mapped
                data 0 0 => 0
                """);
    }

    @Test
    void bytesThatWereRefusedCannotBeRead() {
        assertThat(hosts.run("""
                echo -n kept > f; truncate -s 100K f; varve quota set "/$NAME" --bytes 12
                for size in 8 8192; do
                  tr -d '\\0' < f; echo
                  printf "%${size}s" | LC_ALL=C fails dd of=f bs=$size seek=5 conv=notrunc iflag=fullblock status=none
                done
                tr -d '\\0' < f
                """))
                .containsExactly("kept", "Disk quota exceeded", "kept", "Disk quota exceeded", "kept");
    }

    /**
     * Closing a descriptor writes dirty pages back, so each program gets a fresh file. Writing back sets the mtime, for
     * which tar exits with 1.
     */
    @Test
    void copiesHoldWhatAMappingWroteIntoAHole() {
        hosts.run("truncate -s 1M cp clone tar");
        try (Shell.Running holder = hosts.hold("""
                open 0 cp rw
                mmap 0
                poke 0 first
                open 1 clone rw
                mmap 1
                poke 0 second
                open 2 tar rw
                mmap 2
                poke 0 third
                """)) {
            assertThat(hosts.run("""
                    cp cp "$SCRATCH/$NAME"; cp clone copy
                    { cat "$SCRATCH/$NAME" copy; { tar -cS tar || [ $? = 1 ]; } | tar -xO; } | tr -d '\\0'
                    """)).containsExactly("firstsecondthird");
            assertThat(holder.isAlive()).isTrue();
        }
    }

    @Test
    void callsThatAskForNoAttributesSeeGrowthUnprompted() {
        hosts.expect("""
                open 0 $B/f wca
                print 0 12345
                fsync 0
                open 1 f r
                open 2 f w
                sendfile 1 0 => '12345'
                print 0 67890
                fsync 0
                sleep 1500
                sendfile 1 5 => '67890'
                append 2 end
                fsync 2
                open 3 $B/f r
                show 3 0 => '1234567890end'
                """);
    }

    @Test
    void theEndIsWhereAnotherHostHasCutTheFile() {
        hosts.expect("""
                open 0 f rwc
                pwrite 0 0 10000 1 => 10000
                fsync 0
                open 1 $B/f w
                ftruncate 1 5000
                end 0 => 5000
                open 3 f wa
                ftruncate 1 4000
                end 3 => 4000
                ftruncate 1 3
                flock 0
                open 2 f w
                print 2 abcde
                sendfile 0 0 => 'abcde'
                end 0 => 5
                """);
    }

    @Test
    void theNextHolderOfALockFindsWhatAMappingStored() {
        hosts.expect("""
                open 0 f rwc
                print 0 ........
                mmap 0
                setlk 0 w 0 0
                poke 4 AAAA
                setlk 0 u 0 0
                open 1 $B/f rw
                setlk 1 w 0 0
                print 1 BB
                setlk 1 u 0 0
                setlk 0 w 0 0
                peek 0 => 'BB..AAAA'
                """);
    }

    @Test
    void appendedRecordsOfManySegmentsAreWhole() {
        assertThat(hosts.run("""
                append() { printf 'open 0 %s wca\\nwritev 0 %s 256 150\\nclose 0\\n' "$1" "$2" | "$SYSCALLS" > /dev/null; }
                append f a & other=$!
                append "$B"/f b; wait $other; sort f | uniq -c | awk '{ print $1, length($2) }'
                """)).containsExactly("150 255", "150 255");
    }
}
