package io.varve.nativetest.web;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.client.api.ClusterAdmin;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.wire.KerberosLogin;
import io.varve.protocol.wire.TrustRequest;
import io.varve.web.login.Secrets;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Logins, tokens, and which user a request acts as. */
class LoginTest {
    private final WebCluster web = WebCluster.shared();
    private final Shell shell = web.shellInNewDirectory();
    private final String here = shell.ok("echo -n $HERE");

    @Test
    void theWebWithoutALoginIsRefused() {
        shell.ok("echo secret > f");
        String forged = Secrets.encode(Secrets.fresh());
        for (String request : List.of(
                "GET /api/me",
                "GET /api/overview",
                "GET /api/jobs",
                "GET /api/list?path=/",
                "GET /api/content?path=@/f",
                "POST /api/delete?path=@/f",
                "PUT /api/upload?path=@/g",
                "POST /api/login",
                "GET /download/" + forged,
                "GET /api/me?delegation=" + web.token,
                "GET /webhdfs/v1@/f?op=OPEN&user.name=root",
                "GET /webhdfs/v1/?op=GETDELEGATIONTOKEN",
                "DELETE /webhdfs/v1@/f?op=DELETE")) {
            for (String bearer : List.of("", "rubbish", forged)) {
                assertThat(web.send(request.replace("@", here), bearer).statusCode())
                        .as(request)
                        .isEqualTo(401);
            }
        }
        assertThat(web.send("GET /webhdfs/v1" + here + "/f?op=OPEN&data=true&delegation=" + forged, "")
                        .statusCode())
                .isEqualTo(403);
        assertThat(web.send("GET /metrics", forged).statusCode()).isEqualTo(403);
        assertThat(shell.ok("ls -A")).isEqualTo("f\n");
    }

    @Test
    void withoutKerberosNoTicketIsAskedForOrTaken() throws IOException {
        for (String request : List.of("POST /api/negotiate", "GET /webhdfs/v1/?op=LISTSTATUS&doas=root")) {
            HttpResponse<String> refusal = web.send(request, "", "Authorization", "Negotiate dGlja2V0");
            assertThat(refusal.statusCode()).isEqualTo(401);
            assertThat(refusal.headers().allValues("WWW-Authenticate")).containsExactly("Bearer realm=\"Varve\"");
        }
        assertThat(web.send("GET /", "").body()).contains("<html lang");
        try (ClusterAdmin node = new ClusterAdmin(web.cluster.config(), Duration.ofSeconds(30))) {
            KerberosLogin.Builder login = KerberosLogin.newBuilder().setHolder("ada");
            assertThatThrownBy(() -> node.trust(TrustRequest.newBuilder().setKerberos(login)))
                    .hasMessageContaining("no kerberos-principal");
        }
    }

    @Test
    void aLinkWorksOnceAndLoggingOutEndsItsLoginAndItsDownloads() {
        shell.ok("echo hello > f");
        assertThat(shell.run("varve web --conf other.conf login").sentence()).contains("after 'varve web login'");
        String link = shell.ok("varve web login").strip().replace(web.url + "/#login=", "");
        assertThat(web.send("GET /api/me", link).statusCode()).isEqualTo(401);
        String login =
                WebCluster.json(web.send("POST /api/login", link)).get("token").getAsString();
        assertThat(web.send("POST /api/login", link).statusCode()).isEqualTo(401);

        String used = ticket(login);
        assertThat(web.send(used, "").body()).isEqualTo("hello\n");
        assertThat(web.send(used, "").statusCode()).isEqualTo(401);

        String unused = ticket(login);
        WebCluster.json(web.send("POST /api/logout", login));
        assertThat(web.send("GET /api/me", login).statusCode()).isEqualTo(401);
        assertThat(web.send(unused, "").statusCode()).isEqualTo(401);
    }

    @Test
    void anOrdinaryUserIsOnlyEverThemselves() {
        Shell asUser =
                shell.with("VARVE", Project.installInto(web.cluster.scratch().resolve("installed")));
        String varve = "setpriv --reuid 4002 --regid 4002 --groups 4100 $VARVE ";
        String token = asUser.ok(varve + "web token").strip();
        assertThat(asUser.run(varve + "web token --user root").sentence()).contains("Only root");
        shell.ok("""
                echo a > private; chmod 600 private
                echo b > team; chgrp 4100 team; chmod 640 team
                mkdir -m 777 open; echo c > open/readonly
                """);

        assertThat(web.send("GET /api/content?path=" + here + "/team", token).body())
                .isEqualTo("b\n");
        for (String request : List.of(
                "GET /api/content?path=@/private",
                "GET /api/copies?path=@/private",
                "POST /api/delete?path=@/team",
                "POST /api/permissions?path=@/private&mode=644",
                "PUT /api/upload?path=@/open/readonly&overwrite=true",
                "GET /webhdfs/v1@/private?op=OPEN&data=true&user.name=root",
                "GET /webhdfs/v1@/team?op=OPEN&doas=root")) {
            assertThat(web.send(request.replace("@", here), token).statusCode())
                    .as(request)
                    .isEqualTo(403);
        }
        WebCluster.json(web.send("PUT /api/upload?path=" + here + "/open/mine", token));
        assertThat(shell.ok("stat -c %u:%g open/mine; cat open/readonly")).isEqualTo("4002:4002\nc\n");

        asUser.ok(varve + "web logout");
        assertThat(web.send("GET /api/me", token).statusCode()).isEqualTo(401);
        assertThat(web.send("GET /api/me", web.token).statusCode()).isEqualTo(200);
    }

    @Test
    void revokingALaptopEndsItsTokenEvenInTheMiddleOfAnUpload() {
        String token = shell.cd(web.cluster.scratch())
                .ok("""
                $(varve admin invite --user bea:4003:4003) --conf bea/varve.conf --name laptop >&2
                sed -i '/^local-sockets/d; 1i local-sockets = false' bea/varve.conf
                varve web token --conf bea/varve.conf --server %s
                """.formatted(web.cluster.address("web-1")))
                .strip();
        assertThat(WebCluster.json(web.send("GET /api/me", token)).get("name").getAsString())
                .isEqualTo("4003");

        assertThat(shell.with("TOKEN", token).ok("""
                chmod 777 .
                { echo begun
                  until compgen -G '.*_COPYING_' >/dev/null; do sleep 0.1; done
                  varve admin revoke bea@laptop >&2
                  while hdfs GET '?op=LISTSTATUS' -f &>/dev/null; do sleep 0.1; done
                } | hdfs PUT '/late?op=CREATE&data=true' -T - -w '%{http_code}'
                ls -A
                """)).endsWith("401");
        assertThat(web.send("GET /api/me", web.token).statusCode()).isEqualTo(200);
    }

    @Test
    void anotherSiteCanNeitherActNorFrameNorRunAFile() {
        shell.ok("echo '<script>alert(1)</script>' > $'a\"\\r\\nX: 1.html'");
        assertThat(web.send("POST /api/delete?path=" + here, web.token, "Sec-Fetch-Site", "same-site")
                        .statusCode())
                .isEqualTo(403);
        assertThat(web.send("GET /api/delete?path=" + here, web.token).statusCode())
                .isEqualTo(404);
        assertThat(web.send("OPTIONS /api/delete", "", "Origin", "http://elsewhere.invalid")
                        .headers()
                        .map()
                        .keySet())
                .noneMatch(name -> name.startsWith("access-control"));
        assertThat(web.send("GET /", "")
                        .headers()
                        .firstValue("Content-Security-Policy")
                        .orElseThrow())
                .contains("frame-ancestors 'none'", "script-src 'self';");
        assertThat(web.send("GET /api/content?path=" + here + "/a%22%0D%0AX:%201.html", web.token)
                        .headers()
                        .map())
                .containsEntry("content-type", List.of("application/octet-stream"))
                .containsEntry("x-content-type-options", List.of("nosniff"))
                .containsEntry("content-disposition", List.of("attachment; filename*=UTF-8''a%22%0D%0AX%3A%201.html"))
                .doesNotContainKeys("x", "set-cookie");
    }

    private String ticket(String login) {
        return "GET "
                + WebCluster.json(web.send("POST /api/ticket?path=" + here + "/f", login))
                        .get("url")
                        .getAsString();
    }
}
