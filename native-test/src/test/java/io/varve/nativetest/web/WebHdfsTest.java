package io.varve.nativetest.web;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Shell;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.ContentSummary;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathIsNotEmptyDirectoryException;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.AccessControlException;
import org.junit.jupiter.api.Test;

class WebHdfsTest {
    private final WebCluster web = WebCluster.shared();
    private final Shell shell = web.shellInNewDirectory();
    private final Path here = new Path(shell.ok("echo -n $HERE"));

    @Test
    void hadoopsOwnClientWritesAndReads() throws Exception {
        byte[] content = new byte[2_500_000];
        new Random(7).nextBytes(content);
        Path file = new Path(here, "new dir/é+%20;=&.bin");
        try (FileSystem fs = web.hadoop(web.token)) {
            try (FSDataOutputStream out = fs.create(file)) {
                out.write(content, 0, 2_000_000);
            }
            try (FSDataOutputStream out = fs.append(file)) {
                out.write(content, 2_000_000, 500_000);
            }
            assertThat(shell.run("cat 'new dir/é+%20;=&.bin'").ok().stdout().toByteArray())
                    .isEqualTo(content);
            try (FSDataInputStream in = fs.open(file)) {
                assertThat(in.readAllBytes()).isEqualTo(content);
                in.seek(1_234_567);
                assertThat(in.readNBytes(100)).isEqualTo(Arrays.copyOfRange(content, 1_234_567, 1_234_667));
            }
            BlockLocation[] blocks = fs.getFileBlockLocations(file, 0, content.length);
            assertThat(blocks)
                    .extracting(BlockLocation::getLength)
                    .containsExactly(1L << 20, 1L << 20, 2_500_000L - (2 << 20));
            assertThat(blocks[2].getHosts()).containsExactly("node-1");
            assertThatThrownBy(() -> fs.create(file, false)).isInstanceOf(FileAlreadyExistsException.class);
            assertThatThrownBy(() -> fs.open(new Path(here, "absent"))).isInstanceOf(FileNotFoundException.class);
        }
        try (FileSystem fs = web.hadoop(null)) {
            assertThatThrownBy(() -> fs.open(file)).isInstanceOf(AccessControlException.class);
        }
    }

    @Test
    void hadoopsOwnClientManagesNames() throws Exception {
        shell.ok("mkdir many; (cd many; seq 1100 | xargs touch); echo hello > f; echo other > g");
        Path moved = new Path(here, "a/b/f");
        try (FileSystem fs = web.hadoop(web.token)) {
            assertThat(fs.mkdirs(new Path(here, "a/b"), new FsPermission("750")))
                    .isTrue();
            assertThat(fs.rename(new Path(here, "f"), new Path(here, "g"))).isFalse();
            assertThat(fs.rename(new Path(here, "f"), new Path(here, "a/b"))).isTrue();
            assertThat(fs.truncate(moved, 4)).isTrue();
            fs.setPermission(moved, new FsPermission("600"));
            fs.setOwner(moved, WebCluster.STRANGER_UID, null);
            fs.setTimes(moved, 1_000_000_000_000L, -1);
            assertThat(shell.ok("stat -c '%s %a %u %Y' a/b/f; stat -c %a a/b"))
                    .isEqualTo("4 600 4001 1000000000\n750\n");
            assertThat(fs.getFileStatus(moved))
                    .extracting(FileStatus::getLen, FileStatus::getOwner, FileStatus::getModificationTime)
                    .containsExactly(4L, "4001", 1_000_000_000_000L);

            Set<Path> paged = new HashSet<>();
            for (RemoteIterator<FileStatus> each = fs.listStatusIterator(new Path(here, "many")); each.hasNext(); ) {
                paged.add(each.next().getPath());
            }
            assertThat(fs.listStatus(new Path(here, "many")))
                    .hasSize(1100)
                    .allMatch(status -> paged.contains(status.getPath()));
            assertThat(fs.getContentSummary(here))
                    .extracting(ContentSummary::getFileCount, ContentSummary::getLength)
                    .containsExactly(1102L, 10L);
            assertThat(fs.getQuotaUsage(here).getFileAndDirectoryCount()).isEqualTo(1106);
            assertThat(fs.getStatus().getRemaining()).isPositive();
            assertThat(fs.getServerDefaults(here).getBlockSize()).isEqualTo(1 << 20);
            assertThat(fs.getHomeDirectory().toUri().getPath()).isEqualTo("/user/root");

            Path snapshot = fs.createSnapshot(here, "before");
            assertThatThrownBy(() -> fs.delete(new Path(here, "a"), false))
                    .isInstanceOf(PathIsNotEmptyDirectoryException.class);
            assertThat(fs.delete(new Path(here, "a"), true)).isTrue();
            assertThat(fs.delete(new Path(here, "a"), true)).isFalse();
            assertThat(fs.getFileStatus(new Path(snapshot, "a/b/f")).getLen()).isEqualTo(4);
            fs.deleteSnapshot(here, "before");
        }
    }

    @Test
    void curlKeepsEveryByteOfANameAndOfAFile() {
        assertThat(shell.ok("""
                head -c 3000000 /dev/urandom > $SCRATCH/random
                hdfs PUT '/a%FF%0A+b?op=create' -T $SCRATCH/random -w '%{http_code}\\n'
                cmp $SCRATCH/random $'a\\xff\\n+b'
                curl -sSL "$URL/webhdfs/v1$HERE/a%FF%0A+b?op=OPEN&delegation=$TOKEN" | cmp - $SCRATCH/random
                echo 0123456789 | hdfs PUT '/piped?op=CREATE&data=true' -T -
                hdfs GET '/piped?op=OPEN&offset=3&length=4'
                """)).isEqualTo("201\n3456");
    }

    @Test
    void anUploadThatBreaksOffLeavesTheOldFileAndNothingElse() throws IOException {
        shell.ok("echo good > f");
        URI server = URI.create(web.url);
        for (String rest :
                List.of("Content-Length: 1000000\r\n\r\nhalf", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")) {
            try (Socket socket = new Socket(server.getHost(), server.getPort())) {
                socket.getOutputStream()
                        .write(
                                "PUT /webhdfs/v1%s/f?op=CREATE&overwrite=true&data=true&delegation=%s HTTP/1.1\r\nHost: h\r\n%s"
                                        .formatted(here, web.token, rest)
                                        .getBytes(StandardCharsets.UTF_8));
                Await.until("the upload has begun", () -> shell.ok("ls -A").contains("_COPYING_"));
            }
            Await.until("its draft has gone", () -> shell.ok("ls -A").equals("f\n"));
            assertThat(shell.ok("cat f")).isEqualTo("good\n");
        }
    }

    @Test
    void aSmallUploadThatBreaksOffMakesNothing() throws IOException {
        shell.ok("echo good > f");
        URI server = URI.create(web.url);
        try (Socket socket = new Socket(server.getHost(), server.getPort())) {
            socket.setSoTimeout(30_000);
            socket.getOutputStream()
                    .write(
                            "PUT /webhdfs/v1%s/f?op=CREATE&overwrite=true&data=true&delegation=%s HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 100\r\n\r\nhalf"
                                    .formatted(here, web.token)
                                    .getBytes(StandardCharsets.UTF_8));
            assertThat(socket.getInputStream().readNBytes(12)).asString().isEqualTo("HTTP/1.1 100");
            assertThat(shell.ok("ls -A")).isEqualTo("f\n");
        }
        assertThat(shell.ok("ls -A; cat f")).isEqualTo("f\ngood\n");
    }

    @Test
    void aSecondAppendIsRefusedRatherThanMixedIntoTheFirst() {
        assertThat(shell.ok("""
                touch log
                append() { hdfs POST '/log?op=APPEND&data=true' -T -; }
                { printf fir; until [ -s log ]; do sleep 0.1; done; echo refused | append >$SCRATCH/second; echo st; } | append
                echo next | append
                cat log $SCRATCH/second
                """)).startsWith("first\nnext\n").contains("AlreadyBeingCreatedException");
    }

    @Test
    void badRequestsGetASentenceAndChangeNothing() {
        shell.ok("mkdir d; echo kept > d/f");
        Map.of(
                        "DELETE '/d/%2E%2E?op=DELETE&recursive=true'", "have no '..' in it",
                        "DELETE '/d?op=DELETE&recursive=yes'", "'recursive' must be true or false",
                        "GET '/d?op=DELETE&recursive=true'", "no operation DELETE for GET",
                        "GET '/d/f?op=OPEN&offset=-1'", "'offset' must be a whole number",
                        "GET '/d/f?op=OPEN&offset=6'", "there is no offset 6",
                        "GET '/d/100%?op=OPEN'", "write it as %25",
                        "GET /d", "'op' is missing",
                        "PUT '/d?op=CREATE&overwrite=true'", "is not a plain file",
                        "PUT '/d/f?op=SETPERMISSION&permission=999'", "an octal mode",
                        "PUT '/d/f?op=SETOWNER&owner=no-such-one'", "no user called 'no-such-one'")
                .forEach((request, sentence) -> assertThat(shell.ok("hdfs " + request + " -w '%{http_code}'"))
                        .contains(sentence)
                        .containsPattern("4..$"));
        assertThat(shell.ok("hdfs PUT '/d/f?op=CREATE&overwrite=true' -C 2 -T d/f"))
                .contains("cannot be resumed");
        assertThat(shell.ok("cat d/f")).isEqualTo("kept\n");
    }
}
