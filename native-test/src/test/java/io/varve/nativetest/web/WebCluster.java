package io.varve.nativetest.web;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.Unchecked;
import io.varve.web.daemon.WebDaemon;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.security.PrivilegedExceptionAction;
import java.time.Duration;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hdfs.web.WebHdfsFileSystem;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;

/** A cluster with its web daemon, and a plain HTTP client for it. */
final class WebCluster {
    static final String STRANGER_UID = "4001";

    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static WebCluster shared;
    private static boolean tried;

    final LocalCluster cluster;
    final String url;
    final String token;

    WebCluster(LocalCluster cluster) {
        this.cluster = cluster;
        url = "http://"
                + Unchecked.get(() -> WebDaemon.httpAddress(cluster.config().section("web-1")));
        token = cluster.shell().ok("varve web token").strip();
    }

    /** It has one chunk server, and goes when the JVM ends. */
    static synchronized WebCluster shared() {
        if (shared == null) {
            assertThat(tried)
                    .as("the web cluster failed to start for an earlier test")
                    .isFalse();
            tried = true;
            LocalCluster cluster = LocalCluster.prepare();
            cluster.upWithWeb("--chunk-servers 1 --block-size 1M");
            shared = new WebCluster(cluster);
        }
        return shared;
    }

    /** In a new directory of the mount, whose cluster path is $HERE; with $URL, $TOKEN and a function hdfs. */
    Shell shellInNewDirectory() {
        String name = cluster.newDirectory();
        return cluster.shell()
                .cd(cluster.mnt().resolve(name))
                .with("HERE", "/" + name)
                .with("URL", url)
                .with("TOKEN", token)
                .with(
                        "BASH_FUNC_hdfs%%",
                        "() { curl -sSgL -H \"Authorization: Bearer $TOKEN\" -X \"$1\" \"$URL/webhdfs/v1$HERE$2\" \"${@:3}\"; }");
    }

    String tokenOf(String user) {
        return cluster.shell().ok("varve web token --user " + user).strip();
    }

    /** The request is a method and a target, such as "GET /api/me"; the headers are names and values. */
    HttpResponse<String> send(String request, String bearer, String... headers) {
        int space = request.indexOf(' ');
        HttpRequest.Builder builder = HttpRequest.newBuilder(URI.create(url + request.substring(space + 1)))
                .timeout(Duration.ofSeconds(60))
                .method(request.substring(0, space), HttpRequest.BodyPublishers.noBody());
        if (!bearer.isEmpty()) {
            builder.header("Authorization", "Bearer " + bearer);
        }
        if (headers.length > 0) {
            builder.headers(headers);
        }
        return Unchecked.get(() -> CLIENT.send(builder.build(), HttpResponse.BodyHandlers.ofString()));
    }

    /** With the token among the user's credentials, which is where HADOOP_TOKEN puts it. */
    WebHdfsFileSystem hadoop(String spelt) throws IOException, InterruptedException {
        UserGroupInformation user = UserGroupInformation.createRemoteUser("root");
        if (spelt != null) {
            Token<?> token = new Token<>();
            token.decodeFromUrlString(spelt);
            user.addToken(token);
        }
        PrivilegedExceptionAction<FileSystem> opening =
                () -> FileSystem.newInstance(URI.create(url.replace("http:", "webhdfs:")), new Configuration());
        return (WebHdfsFileSystem) user.doAs(opening);
    }

    static JsonObject json(HttpResponse<String> response) {
        assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
        return JsonParser.parseString(response.body()).getAsJsonObject();
    }
}
