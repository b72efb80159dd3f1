package io.varve.hadoop.s3;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.s3a.S3AUtils;
import org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider;
import org.apache.hadoop.fs.s3a.auth.ProfileAWSCredentialsProvider;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.alias.CredentialProvider;
import org.apache.hadoop.security.alias.CredentialProviderFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class S3SecretsTest {
    private final Configuration job = new Configuration(false);
    private final Credentials credentials = new Credentials();

    @Test
    void keysLeaveTheConfigurationAndS3aStillFindsThem() throws Exception {
        job.set("fs.s3a.secret.key", "quince");
        job.set("fs.s3a.bucket.lake.secret.key", "medlar");
        job.set("fs.s3a.bucket.mere.secret.key", "${fs.s3a.secret.key}");
        job.set("fs.s3a.bucket.tarn.secret.key", "${fs.s3a.bucket.lake.secret.key}");

        assertThat(S3Secrets.moveToCredentials(job, credentials)).isTrue();

        StringWriter staged = new StringWriter();
        job.writeXml(staged);
        assertThat(staged.toString()).doesNotContain("quince", "medlar");
        assertThat(secretInTask("pond")).isEqualTo("quince");
        assertThat(secretInTask("lake")).isEqualTo("medlar");
        assertThat(secretInTask("mere")).isEqualTo("quince");
        assertThat(secretInTask("tarn")).isEqualTo("medlar");
    }

    @Test
    void aProfileGoesOnlyToAJobThatUsesS3AndHasNoOtherKeys(@TempDir Path folder) throws IOException {
        Path profiles = Files.writeString(folder.resolve("credentials"), """
                [etl]
                aws_access_key_id = ada
                aws_secret_access_key = quince
                aws_session_token = sloe
                """);
        job.set(ProfileAWSCredentialsProvider.PROFILE_FILE, profiles.toString());
        job.set(ProfileAWSCredentialsProvider.PROFILE_NAME, "etl");
        job.set("fs.s3a.aws.credentials.provider", ProfileAWSCredentialsProvider.NAME);
        job.set("fs.s3a.endpoint", "http://127.0.0.1:9000");
        assertThat(S3Secrets.moveToCredentials(job, credentials)).isFalse();
        assertThat(credentials.getAllSecretKeys()).isEmpty();

        job.set("input", "s3a://lake/in");
        Configuration withStore = new Configuration(job);
        withStore.set(
                "fs.s3a.aws.credentials.provider",
                SimpleAWSCredentialsProvider.NAME + "," + ProfileAWSCredentialsProvider.NAME);
        withStore.set(
                CredentialProviderFactory.CREDENTIAL_PROVIDER_PATH, "localjceks://file" + folder.resolve("s3.jceks"));
        CredentialProvider store =
                CredentialProviderFactory.getProviders(withStore).get(0);
        store.createCredentialEntry("fs.s3a.secret.key", "medlar".toCharArray());
        store.flush();
        S3Secrets.moveToCredentials(withStore, credentials);
        assertThat(credentials.getAllSecretKeys()).isEmpty();

        assertThat(S3Secrets.moveToCredentials(job, credentials)).isTrue();

        assertThat(credentials.getSecretKey(new Text(S3Secrets.SESSION_TOKEN)))
                .asString()
                .isEqualTo("sloe");
        assertThat(job.get("fs.s3a.aws.credentials.provider")).endsWith(".SystemPropertyCredentialsProvider");
    }

    @Test
    void keysInAPathAreRefusedWithoutBeingShown() throws IOException {
        job.set("fs.s3a.endpoint", "http://127.0.0.1:9000");
        job.set("input", "s3a://lake/12:00/ada@example.org");
        S3Secrets.moveToCredentials(job, credentials);

        job.set("output", "s3a://ada:quince/7@lake/out");
        assertThatThrownBy(() -> S3Secrets.moveToCredentials(job, credentials))
                .hasMessageStartingWith("output has keys")
                .hasMessageNotContaining("quince");
    }

    private String secretInTask(String bucket) throws IOException, InterruptedException {
        UserGroupInformation task = UserGroupInformation.createRemoteUser("ada");
        task.addCredentials(credentials);
        return task.doAs(
                (PrivilegedExceptionAction<String>) () -> S3AUtils.lookupPassword(bucket, job, "fs.s3a.secret.key"));
    }
}
