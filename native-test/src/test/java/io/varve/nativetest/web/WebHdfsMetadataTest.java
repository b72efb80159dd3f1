package io.varve.nativetest.web;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.nativetest.harness.Shell;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.hdfs.protocol.SnapshotStatus;
import org.apache.hadoop.hdfs.protocol.SnapshottableDirectoryStatus;
import org.apache.hadoop.hdfs.web.WebHdfsFileSystem;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.security.token.SecretManager;
import org.junit.jupiter.api.Test;

/** WebHDFS's ACLs, xattrs, checksums, concat, snapshots and delegation tokens, checked against a mount. */
class WebHdfsMetadataTest {
    private final WebCluster web = WebCluster.shared();
    private final Shell shell = web.shellInNewDirectory();
    private final Path here = new Path(shell.ok("echo -n $HERE"));
    private final Path file = new Path(here, "f");

    @Test
    void aclsAreThoseOfTheMountAndDecideAccess() throws Exception {
        shell.ok("chmod 755 .; echo secret > f; chmod 600 f; mkdir -m 750 d");
        Path directory = new Path(here, "d");
        try (FileSystem fs = web.hadoop(web.token);
                FileSystem stranger = web.hadoop(web.tokenOf("nobody"))) {
            assertThat(fs.getFileStatus(file).hasAcl()).isFalse();
            assertThatThrownBy(() -> stranger.access(file, FsAction.READ)).isInstanceOf(AccessControlException.class);

            fs.modifyAclEntries(file, acl("user:nobody:r--,group:daemon:-w-"));
            fs.removeAclEntries(file, AclEntry.parseAclSpec("group:daemon", false));
            assertThat(shell.ok("getfacl -c f | xargs"))
                    .isEqualTo("user::rw- user:nobody:r-- group::--- mask::r-- other::---\n");
            assertThat(fs.getFileStatus(file).hasAcl()).isTrue();
            assertThat(fs.getAclStatus(file).getEntries()).isEqualTo(acl("user:nobody:r--,group::---"));
            stranger.access(file, FsAction.READ);
            assertThatThrownBy(() -> stranger.modifyAclEntries(file, acl("user:nobody:rw-")))
                    .isInstanceOf(AccessControlException.class);

            fs.setAcl(directory, acl("default:user:nobody:rwx"));
            assertThat(shell.ok("touch d/new; getfacl -cE d/new")).contains("user:nobody:rwx");
            fs.removeDefaultAcl(directory);
            fs.removeAcl(file);
            assertThat(shell.ok("getfacl -s d f; stat -c %a d f")).isEqualTo("750\n600\n");
        }
    }

    @Test
    void xattrsKeepEveryByte() throws Exception {
        shell.ok("echo secret > f; chmod 600 f; setfattr -n user.text -v 'é \"x\"' f; setfacl -m u:daemon:r f");
        byte[] binary = {0, -1, '"', '\n'};
        try (FileSystem fs = web.hadoop(web.token);
                FileSystem stranger = web.hadoop(web.tokenOf("nobody"))) {
            fs.setXAttr(file, "user.binary", binary);
            fs.setXAttr(file, "user.empty", null);
            assertThat(shell.ok("getfattr -e hex -n user.binary f")).contains("user.binary=0x00ff220a");
            assertThat(fs.listXAttrs(file)).containsExactlyInAnyOrder("user.binary", "user.empty", "user.text");
            assertThat(fs.getXAttrs(file, List.of("user.binary", "user.empty")))
                    .containsOnly(Map.entry("user.binary", binary), Map.entry("user.empty", new byte[0]));
            assertThatThrownBy(() -> fs.setXAttr(file, "user.binary", binary, EnumSet.of(XAttrSetFlag.CREATE)))
                    .isInstanceOf(IOException.class);
            assertThatThrownBy(() -> stranger.getXAttr(file, "user.text")).isInstanceOf(AccessControlException.class);
            fs.removeXAttr(file, "user.empty");
        }
        assertThat(shell.ok("hdfs GET '/f?op=GETXATTRS'"))
                .contains("\"0sAP8iCg==\"", "\"\\\"é \\\"x\\\"\\\"\"")
                .doesNotContain("user.empty", "posix_acl");
    }

    @Test
    void concatenatedPartsHaveTheChecksumOfTheWhole() throws Exception {
        shell.ok("seq 400000 > whole; split -n 3 whole; mv xaa f; tr 1 2 < whole > other");
        try (FileSystem fs = web.hadoop(web.token)) {
            fs.concat(file, new Path[] {new Path(here, "xab"), new Path(here, "xac")});

            assertThat(shell.ok("cmp f whole; ls")).isEqualTo("f\nother\nwhole\n");
            assertThat(fs.getFileChecksum(file))
                    .isEqualTo(fs.getFileChecksum(new Path(here, "whole")))
                    .isNotEqualTo(fs.getFileChecksum(new Path(here, "other")));
            assertThat(fs.getFileChecksum(file).getAlgorithmName()).isEqualTo("MD5-of-2048MD5-of-512CRC32C");
        }
    }

    @Test
    void snapshotsAreListedAndCompared() throws Exception {
        shell.ok("echo 1 | tee f gone moved");
        try (WebHdfsFileSystem fs = web.hadoop(web.token)) {
            fs.allowSnapshot(here);
            fs.createSnapshot(here, "older");
            shell.ok("echo 2 >> f; rm gone; mv moved there; mkdir new");
            fs.createSnapshot(here, "newer");

            assertThat(fs.getSnapshotListing(here))
                    .extracting(SnapshotStatus::getFullPath)
                    .containsExactly(new Path(here, ".snapshot/older"), new Path(here, ".snapshot/newer"));
            assertThat(fs.getSnapshottableDirectoryList())
                    .filteredOn(directory -> directory.getFullPath().equals(here))
                    .extracting(SnapshottableDirectoryStatus::getSnapshotNumber)
                    .containsExactly(2);
            for (String to : List.of("newer", "")) {
                assertThat(fs.getSnapshotDiffReport(here, "older", to).getDiffList())
                        .extracting(Object::toString)
                        .containsExactly("M\t.", "M\t./f", "-\t./gone", "R\t./moved -> ./there", "+\t./new");
            }
            assertThatThrownBy(() -> fs.getSnapshotDiffReport(here, "older", "absent"))
                    .hasMessageContaining("no snapshot named 'absent'");
        }
    }

    @Test
    void aDelegationTokenActsAsItsUserUntilItIsCancelled() throws Exception {
        String owner = web.tokenOf("nobody");
        String token = WebCluster.json(operate("GET", "GETDELEGATIONTOKEN&renewer=daemon", owner))
                .getAsJsonObject("Token")
                .get("urlString")
                .getAsString();
        String renew = "RENEWDELEGATIONTOKEN&token=" + token;
        String cancel = "CANCELDELEGATIONTOKEN&token=" + token;
        try (FileSystem fs = web.hadoop(token)) {
            assertThat(fs.getHomeDirectory().toUri().getPath()).isEqualTo("/user/nobody");
            assertThat(operate("GET", "GETDELEGATIONTOKEN", token).statusCode()).isEqualTo(403);
            assertThat(operate("PUT", renew, token).statusCode()).isEqualTo(403);
            assertThat(operate("PUT", cancel, web.token).body()).contains("Only a token's owner and its renewer");
            assertThat(WebCluster.json(operate("PUT", renew, web.tokenOf("daemon")))
                            .get("long")
                            .getAsLong())
                    .isGreaterThan(System.currentTimeMillis());

            assertThat(operate("PUT", cancel, owner).statusCode()).isEqualTo(200);
            assertThatThrownBy(() -> fs.getFileStatus(here)).isInstanceOf(SecretManager.InvalidToken.class);
        }
    }

    @Test
    void badRequestsGetASentenceAndChangeNothing() {
        shell.ok("echo kept | tee f g; mkdir d");
        Map.ofEntries(
                        Map.entry("PUT '/f?op=SETACL&aclspec=user:nobody:rwx'", "entries are required"),
                        Map.entry(
                                "PUT '/f?op=MODIFYACLENTRIES&aclspec=user:nobody:rwx,all'", "is not an entry such as"),
                        Map.entry("PUT '/f?op=MODIFYACLENTRIES&aclspec=user:no-one:r--'", "no user called"),
                        Map.entry("PUT '/f?op=MODIFYACLENTRIES&aclspec=default:other::r--'", "only directories"),
                        Map.entry(
                                "PUT '/f?op=SETXATTR&xattr.name=system.posix_acl_access&flag=CREATE'",
                                "must be prefixed"),
                        Map.entry("PUT '/f?op=SETXATTR&xattr.name=user.a&xattr.value=0xZ&flag=CREATE'", "must be hex"),
                        Map.entry("GET '/f?op=GETXATTRS&xattr.name=user.absent'", "was not found"),
                        Map.entry("POST \"/f?op=CONCAT&sources=$HERE/g,$HERE/g\"", "given twice"),
                        Map.entry("POST \"/f?op=CONCAT&sources=$HERE/g,$HERE/absent\"", "does not exist"),
                        Map.entry("GET '/d?op=GETFILECHECKSUM'", "not a file"),
                        Map.entry("GET '/f?op=GETSNAPSHOTLIST'", "Not a directory"))
                .forEach((request, sentence) -> assertThat(shell.ok("hdfs " + request + " -w '%{http_code}'"))
                        .contains(sentence)
                        .containsPattern("4..$"));
        assertThat(shell.ok("cat f g; getfattr -dm - f")).isEqualTo("kept\nkept\n");
    }

    private HttpResponse<String> operate(String method, String operation, String token) {
        return web.send(method + " /webhdfs/v1/?op=" + operation, token);
    }

    private static List<AclEntry> acl(String spec) {
        return AclEntry.parseAclSpec(spec, true);
    }
}
