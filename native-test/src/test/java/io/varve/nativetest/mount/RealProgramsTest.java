package io.varve.nativetest.mount;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

/** Real programs that make heavy use of a file system. */
class RealProgramsTest {
    private final Hosts hosts = Hosts.fresh();

    @Test
    void copiesKeepTheirDatesAndASecondRsyncCopiesNothing() {
        assertThat(hosts.run("""
                from=$SCRATCH/$NAME; mkdir "$from"; seq 300000 > "$from"/f; touch -d 2001-02-03 "$from"/f "$from"
                cp -p "$from"/f copied; mkdir untarred; tar -c -C "$from" f | tar -xp -C untarred
                rsync -a "$from"/ synced; sleep 3
                for f in copied untarred/f synced/f; do date -r "$B/$f" +%F; done
                rsync -ai "$from"/ "$B"/synced
                """)).containsExactly("2001-02-03", "2001-02-03", "2001-02-03");
    }

    @Test
    void fsckFindsNamesThatAreNotText() {
        hosts.run("""
                mkdir $'é😀\\xff\\n'; echo x > $'é😀\\xff\\n/\\xff'
                varve fsck "/$NAME/"$'é😀\\xff\\n/\\xff'
                """);
    }

    @Test
    void aGitRepositoryIsSoundOnAnotherHost() {
        assertThat(hosts.run("""
                export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null EMAIL=a@example.org
                export GIT_AUTHOR_NAME=a GIT_COMMITTER_NAME=a
                git init -q -b main "$SCRATCH/$NAME"; cd "$SCRATCH/$NAME"
                for i in {1..40}; do seq "$((i * 99))" > "f$i"; done; git add .; git commit -qm first
                git clone -q --no-local . "$A"/repo; cd "$A"/repo
                echo more >> f1; git commit -qam second; git gc -q
                cd "$B"/repo; git fsck --full 2>&1; git status --short; git log --format=%s
                """)).containsExactly("second", "first");
    }

    @Test
    void sqliteSurvivesDeletingAndVacuumingInBothJournalModes() {
        assertThat(hosts.run("""
                for mode in delete wal; do
                  sqlite3 $mode.db "pragma journal_mode = $mode; create table t(id integer primary key, body);
                    insert into t select value, randomblob(200) from generate_series(1, 10000);
                    delete from t where id % 2; vacuum; pragma integrity_check"
                  sqlite3 "$B"/$mode.db 'pragma integrity_check; select count(*) from t'
                done
                """)).containsExactly("delete", "ok", "ok", "5000", "wal", "ok", "ok", "5000");
    }

    @Test
    void twoHostsCanShareOneSqliteDatabase() {
        assertThat(hosts.run("""
                sqlite3 db 'create table t(n, padding); insert into t values (0, 0)'
                add() { for i in {1..25}; do echo 'insert into t select max(n) + 1, randomblob(3000) from t;'; done |
                  sqlite3 -bail -cmd '.timeout 20000' "$1"; }
                add db & other=$!
                add "$B"/db; wait $other
                sqlite3 db 'pragma integrity_check; select max(n), count(*) from t'
                """)).containsExactly("ok", "50|51");
    }

    @Test
    void fioVerifiesRandomMappedAndDirectWritesOnBothHosts() {
        hosts.run("""
                cd "$SCRATCH"
                check() {
                  fio --name=f --size=8M --rw=randwrite --verify=crc32c --verify_fatal=1 --verify_state_save=0 "$@"
                }
                for way in '--ioengine=psync --bsrange=512-64k' '--ioengine=mmap --bs=4k' \\
                    '--ioengine=psync --direct=1 --bs=16k' '--ioengine=libaio --iodepth=8 --direct=1 --bs=16k'; do
                  check --directory="$A" $way --end_fsync=1
                  check --directory="$B" $way --verify_only
                  rm "$A"/f.0.0
                done
                """);
    }

    @Test
    void followersOfAGrowingFileSeeOnlyWhatWasWritten() {
        hosts.run("""
                : > log; total=$(seq 200 | wc -c)
                follow() { local n=0; while [ $n -lt $total ]; do cat; n=$(stat -c %s "$1"); done < "$2" > "$1"; }
                for i in 1 2; do follow "$SCRATCH/$NAME-a$i" log & follow "$SCRATCH/$NAME-b$i" "$B"/log & done
                tail -s 0.01 -c +1 -f "$B"/log > "$SCRATCH/$NAME-tail" & tail=$!
                for i in {1..200}; do echo $i >> log; done
                until [ "$(stat -c %s "$SCRATCH/$NAME-tail")" -ge $total ]; do sleep 0.05; done; kill $tail; wait
                for seen in "$SCRATCH/$NAME"-*; do seq 200 | cmp - "$seen"; done
                """);
    }
}
