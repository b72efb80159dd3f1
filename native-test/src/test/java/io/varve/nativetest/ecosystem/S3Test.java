package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Samples;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** {@code s3a://} against S3Proxy, which checks signatures. {@code $BUCKET} puts the inputs there and fetches the results. */
class S3Test extends SandboxedTest {
    private static final String SECRET = "quince/7+medlar";

    @BeforeEach
    void startS3Proxy() throws IOException {
        sandbox.fetch("s3proxy", "S3PROXY_JARS");
        // Its providers that keep objects in files cannot tell the key "a" from "a/", as S3A needs.
        Files.writeString(sandbox.scratch().resolve("s3proxy.properties"), """
                s3proxy.endpoint = http://127.0.0.1:9000
                s3proxy.authorization = aws-v4
                s3proxy.identity = ada
                s3proxy.credential = %s
                s3proxy.ignore-unknown-headers = true
                jclouds.provider = transient
                jclouds.identity = unused
                jclouds.credential = unused
                """.formatted(SECRET));
        sandbox.ok(
                "mkdir -p tree/{logs,'with space'}; seq 1000 > tree/logs/a; echo é > 'tree/with space/é'; : > tree/empty");
        sandbox.daemon(
                "s3proxy",
                "java -XX:TieredStopAtLevel=1 -cp \"$S3PROXY_JARS\" org.gaul.s3proxy.Main --properties s3proxy.properties");
        sandbox.ok(
                "until curl -so /dev/null http://127.0.0.1:9000; do kill -0 $(< s3proxy.pid) || { cat s3proxy.log; false; }; sleep 0.2; done");

        sandbox.set("SECRET", SECRET);
        sandbox.set("BUCKET", Project.root().resolve("native-test/src/test/resources/ecosystem/bucket.sh"));
        sandbox.ok("$BUCKET make");
        sandbox.set("ENDPOINT", "-Dfs.s3a.endpoint=http://127.0.0.1:9000");
        sandbox.set("HOME", sandbox.scratch());
        // Whatever goes wrong, the SDK is to try neither Amazon nor an instance's metadata.
        sandbox.set("AWS_EC2_METADATA_DISABLED", "true");
        sandbox.set(
                "OFFLINE",
                "-Dmapred.child.env=AWS_EC2_METADATA_DISABLED=true,AWS_ENDPOINT_URL=http://127.0.0.1:9000,"
                        + sandbox.ok("printf JAVA_TOOL_OPTIONS=%s \"$JAVA_TOOL_OPTIONS\""));
    }

    @Test
    void distCpCopiesATreeOutAndBackWithTheKeysOfTheEnvironment() throws IOException {
        Samples.writeRandom(sandbox.scratch().resolve("tree/large"), 23_000_001, 1);
        sandbox.ok("cp -r tree \"$MNT/tree\"");
        sandbox.set("AWS_ACCESS_KEY_ID", "ada");
        sandbox.set("AWS_SECRET_ACCESS_KEY", SECRET);
        String distCp =
                "$HADOOP_HOME/bin/hadoop distcp $ENDPOINT $OFFLINE -Dfs.s3a.multipart.size=5M -Dfs.s3a.multipart.threshold=10M -m 2 ";

        assertThat(sandbox.ok(distCp + "/tree s3a://lake/tree 2>&1")).contains("Files Copied=4");
        sandbox.ok("$BUCKET fetch; diff -r tree s3/lake/tree");
        sandbox.ok("echo more | tee -a tree/logs/a >> \"$MNT/tree/logs/a\"; rm tree/empty \"$MNT/tree/empty\"");
        assertThat(sandbox.ok(distCp + "-update -delete -direct /tree s3a://lake/tree 2>&1"))
                .contains("Files Copied=1", "Files Skipped=2");
        assertThat(sandbox.ok(distCp + "s3a://lake/tree hdfs://nameservice1/back 2>&1"))
                .contains("Files Copied=3");
        sandbox.ok("diff -r tree \"$MNT/back\"");
    }

    @Test
    void theShellCopiesListsAndRemovesWithAProfile() {
        assertThat(sandbox.ok("""
                mkdir .aws; printf '[default]\\r\\naws_access_key_id = ada\\r\\naws_secret_access_key = %s\\r\\n' "$SECRET" > .aws/credentials
                export AWS_ENDPOINT_URL=http://127.0.0.1:9000
                cp -r tree "$MNT/tree"
                varve fs -cp /tree s3a://lake/
                varve fs -put tree/logs/a s3a://lake/put
                varve fs -cp s3a://lake/tree s3a://lake/put "$MNT"/tree/logs
                $BUCKET fetch; diff -r tree s3/lake/tree; diff -r tree "$MNT/tree/logs/tree"; cmp tree/logs/a "$MNT/tree/logs/put"
                varve fs -rm -r -skipTrash s3a://lake/tree
                varve fs -ls -C s3a://lake/
                """)).isEqualTo("Deleted s3a://lake/tree\ns3a://lake/put\n");
        assertThat(sandbox.ok(
                        "! varve fs $ENDPOINT -Dfs.s3a.access.key=ada -Dfs.s3a.secret.key=sloe -ls s3a://lake/ 2>&1"))
                .contains("SignatureDoesNotMatch")
                .doesNotContain("sloe");
    }

    @Test
    void jobsReadAndWriteWithTheProfileAndEndpointOfTheirSubmitter() {
        sandbox.ok("""
                mkdir .aws; printf '[etl]\\naws_access_key_id = ada\\naws_secret_access_key = %s\\n' "$SECRET" > .aws/credentials
                export AWS_PROFILE=etl AWS_ENDPOINT_URL=http://127.0.0.1:9000
                printf '%s\\n' b a b > 1; $BUCKET put in/1 1; printf '%s\\n' a b | gzip > "$MNT/2.gz"
                varve job stream $OFFLINE -input s3a://lake/in/1,"$MNT/2.gz" -output s3a://lake/counts \\
                  -mapper "sh -c 'printenv fs_s3a_endpoint | grep -q :9000 && cat'" -reducer 'uniq -c'
                varve job stream $OFFLINE -input 's3a://lake/count?' -output /back -mapper cat -numReduceTasks 0
                $HADOOP_HOME/bin/hadoop distcp $OFFLINE /back s3a://lake/back
                """);

        assertThat(sandbox.ok(
                        "$BUCKET fetch; cat s3/lake/counts/part-* s3/lake/back/part-* | xargs; ls s3/lake/counts"))
                .isEqualTo("2 a 3 b 2 a 3 b\n_SUCCESS\npart-00000\n");
        assertThat(sandbox.ok("! varve job stream -input /back -output /x -files s3a://lake/in/1 -mapper cat 2>&1"))
                .contains("s3a://lake/in/1");
        assertThat(sandbox.ok("! varve job stream -input /back -output s3://lake/x -mapper cat 2>&1; ls \"$MNT\""))
                .contains("s3://lake/x is not a path in the cluster")
                .doesNotContain("\ns3:");
    }

    @Test
    void aJobJarCommitsByMultipartUploadWithAKeyStoreInTheCluster() {
        sandbox.fetch("hadoop", "HADOOP_JARS");
        assertThat(sandbox.ok("""
                store=jceks://varve/s3.jceks
                $HADOOP_HOME/bin/hadoop credential create fs.s3a.access.key -value ada -provider $store > /dev/null
                $HADOOP_HOME/bin/hadoop credential create fs.s3a.secret.key -value "$SECRET" -provider $store > /dev/null
                echo b a b > in; $BUCKET put in in
                $HADOOP_HOME/bin/hadoop jar "${HADOOP_JARS%/*}/hadoop-mapreduce-examples.jar" wordcount $ENDPOINT $OFFLINE \\
                  -Dhadoop.security.credential.provider.path=$store -Dfs.s3a.committer.name=magic s3a://lake/in s3a://lake/out
                $BUCKET fetch; cat s3/lake/out/part-r-00000 s3/lake/out/_SUCCESS
                """)).startsWith("a\t1\nb\t2\n").contains("\"committer\":\"magic\"");
    }

    @Test
    void keysOnACommandLineReachTheTasksAndNobodyElse() {
        sandbox.set("VARVE", Project.installWithHadoopInto(sandbox.scratch().resolve("installed")));
        assertThat(sandbox.ok("""
                as() { setpriv --reuid $1 --regid $1 --clear-groups "${@:2}"; }
                mkdir -p "$MNT/user/4001"; chown 4001:4001 "$MNT/user/4001"; mkdir -m 777 signals
                echo "$SECRET" > secret; $BUCKET put in tree/logs/a
                as 4001 $($VARVE hadoop-home)/bin/mapred --loglevel DEBUG streaming $ENDPOINT $OFFLINE \\
                  -D fs.s3a.access.key=ada -Dfs.s3a.bucket.lake.secret.key="$SECRET" \\
                  -input s3a://lake/in -output s3a://lake/out -numReduceTasks 0 \\
                  -mapper "sh -c 'env >&2; touch $PWD/signals/running; until test -e $PWD/signals/go; do sleep 0.1; done; cat'" \\
                  > driver.log 2>&1 &
                until [[ -e signals/running ]]; do kill -0 $! || { cat driver.log; false; }; sleep 0.1; done
                pgrep --list-full --ns $$ --nslist net > seen; grep -q HomeMain seen
                echo "holders: $(cd "$MNT"; grep -rlFf "$SCRATCH/secret" . | xargs stat -c '%u %a %n' | sed 's, [^ ]*/, ,')"
                ! as 4002 $VARVE fs -cat '/user/4001/.staging/*/*' >> seen 2>&1
                touch signals/go; wait $!
                job=$(varve job list | grep -o '^[^ ]*' | tail -n 1)
                { varve job status $job; varve job logs $job; } >> seen 2>&1
                grep -c mapreduce_job_id seen > /dev/null
                $BUCKET fetch; sort -n s3/lake/out/part-* | tr -d '\\t' | cmp - tree/logs/a
                echo "leaks: $(grep -lFf secret seen driver.log $(find "$DIR" -path "$MNT" -prune -o -name '*.log' -print))"
                """)).isEqualTo("holders: 4001 600 varve.credentials\nleaks: \n");
        assertThat(sandbox.ok("! $HADOOP_HOME/bin/hadoop distcp $ENDPOINT /tree \"s3a://ada:$SECRET@lake/\" 2>&1"))
                .contains("Keys in an s3a:// path")
                .doesNotContain(SECRET);
    }
}
