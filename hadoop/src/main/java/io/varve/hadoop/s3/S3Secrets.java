package io.varve.hadoop.s3;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.GlobalStorageStatistics;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.alias.CredentialProviderFactory;

/**
 * Takes a user's S3 keys to a job's tasks in its credentials. Its configuration is no place for them: programs print
 * that, and streaming puts it in its commands' environment.
 */
public final class S3Secrets {
    /** The system properties in which the AWS SDK looks for keys, and their names among the credentials. */
    static final String ACCESS_KEY = "aws.accessKeyId";

    static final String SECRET_KEY = "aws.secretAccessKey";
    static final String SESSION_TOKEN = "aws.sessionToken";

    /** S3A reads all these through Hadoop's credential providers. bin/hide-s3-keys.sh has the same list. */
    private static final Pattern SECRET_SETTING = Pattern.compile(
            "fs\\.s3a\\..*(access\\.key|secret\\.key|session\\.token|encryption\\.key|proxy\\.password)");

    private static final Pattern KEYS_IN_URI = Pattern.compile("s3a://[^/@,\\s]*:[^@,\\s]*@");

    private S3Secrets() {}

    /** In the driver. Returns whether the configuration has changed. */
    public static boolean moveToCredentials(Configuration job, Credentials credentials) throws IOException {
        boolean namesS3 = false;
        List<String> secrets = new ArrayList<>();
        for (Map.Entry<String, String> setting : job) {
            if (KEYS_IN_URI.matcher(setting.getValue()).find()) {
                throw new IOException(
                        "%s has keys in an s3a:// path, where logs would show them; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                                .formatted(setting.getKey()));
            }
            namesS3 |= setting.getValue().contains("s3a://");
            if (SECRET_SETTING.matcher(setting.getKey()).matches()
                    && !setting.getValue().isBlank()) {
                secrets.add(setting.getKey());
            }
        }
        // A job that has no use for the keys of the user's environment is not given them.
        boolean usesS3 = (namesS3 || GlobalStorageStatistics.INSTANCE.get("S3AStorageStatistics") != null) && hasSdk();
        if (usesS3) {
            AwsEnvironment.carry(job, credentials);
        }
        // One may refer to another, so all are read before any is removed.
        secrets.forEach(key -> put(credentials, key, job.get(key)));
        secrets.forEach(job::unset);
        if (!secrets.isEmpty()) {
            String path = CredentialProviderFactory.CREDENTIAL_PROVIDER_PATH;
            job.set(path, job.getTrimmed(path, "").replaceFirst("(?<=.)$", ",") + "user:///");
        }
        return usesS3 || !secrets.isEmpty();
    }

    /** In a task's JVM: gives the AWS SDK the keys that the driver found in its environment. */
    public static void install(Credentials credentials) {
        for (String name : List.of(ACCESS_KEY, SECRET_KEY, SESSION_TOKEN)) {
            byte[] value = credentials.getSecretKey(new Text(name));
            if (value != null) {
                System.setProperty(name, new String(value, StandardCharsets.UTF_8));
            }
        }
    }

    static void put(Credentials credentials, String name, String secret) {
        credentials.addSecretKey(new Text(name), secret.getBytes(StandardCharsets.UTF_8));
    }

    /** A program that brings its own Hadoop may have an older SDK, or none. */
    private static boolean hasSdk() {
        return S3Secrets.class.getResource("/software/amazon/awssdk/services/s3/S3ServiceClientConfiguration.class")
                != null;
    }
}
