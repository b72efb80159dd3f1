package io.varve.hadoop.s3;

import java.io.IOException;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.s3a.auth.ProfileAWSCredentialsProvider;
import org.apache.hadoop.security.Credentials;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.auth.credentials.AnonymousCredentialsProvider;
import software.amazon.awssdk.auth.credentials.AwsCredentials;
import software.amazon.awssdk.auth.credentials.AwsCredentialsProviderChain;
import software.amazon.awssdk.auth.credentials.AwsSessionCredentials;
import software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider;
import software.amazon.awssdk.auth.credentials.ProfileCredentialsProvider;
import software.amazon.awssdk.auth.credentials.SystemPropertyCredentialsProvider;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.http.apache.ApacheHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.s3.S3Client;

/** What the AWS SDK finds in the submitter's variables and in ~/.aws, neither of which a task has. */
final class AwsEnvironment {
    private static final String ENDPOINT = "fs.s3a.endpoint";

    private AwsEnvironment() {}

    /** Carries the first keys that the job's providers find there, and has the tasks look for them in system properties. */
    static void carry(Configuration job, Credentials credentials) throws IOException {
        carryEndpoint(job);
        Set<String> chains = new TreeSet<>(
                job.getValByRegex("^fs\\.s3a\\..*credentials\\.provider$").keySet());
        for (String chain : chains) {
            for (String provider : job.getTrimmedStrings(chain)) {
                if (provider.endsWith(".SimpleAWSCredentialsProvider") && hasOwnKey(job)) {
                    break;
                }
                AwsCredentials keys = localKeys(provider, job);
                if (keys != null) {
                    put(credentials, keys);
                    chains.forEach(key -> job.set(
                            key, job.get(key).replace(provider, SystemPropertyCredentialsProvider.class.getName())));
                    return;
                }
            }
        }
    }

    /** In a key store or in the settings. */
    private static boolean hasOwnKey(Configuration job) throws IOException {
        char[] key = job.getPassword("fs.s3a.secret.key");
        return key != null && !new String(key).isBlank();
    }

    /** Otherwise the tasks would go to Amazon, while the driver went to the store that AWS_ENDPOINT_URL names. */
    private static void carryEndpoint(Configuration job) {
        if (job.getTrimmed(ENDPOINT, "").isEmpty()) {
            try (S3Client idle = S3Client.builder()
                    .region(Region.US_EAST_1)
                    .credentialsProvider(AnonymousCredentialsProvider.create())
                    .httpClientBuilder(ApacheHttpClient.builder())
                    .build()) {
                idle.serviceClientConfiguration()
                        .endpointOverride()
                        .ifPresent(url -> job.set(ENDPOINT, url.toString()));
            }
        }
    }

    /** Null if the provider has none, or is one that works as well in a task. */
    private static @Nullable AwsCredentials localKeys(String provider, Configuration job) {
        AwsCredentialsProviderChain.Builder sources = AwsCredentialsProviderChain.builder();
        switch (provider.substring(provider.lastIndexOf('.') + 1)) {
            case "EnvironmentVariableCredentialsProvider" ->
                sources.credentialsProviders(EnvironmentVariableCredentialsProvider.create());
            case "ProfileAWSCredentialsProvider" ->
                sources.credentialsProviders(new ProfileAWSCredentialsProvider(null, job));
            case "ProfileCredentialsProvider" -> sources.credentialsProviders(ProfileCredentialsProvider.create());
            case "DefaultCredentialsProvider" ->
                sources.credentialsProviders(
                        EnvironmentVariableCredentialsProvider.create(), ProfileCredentialsProvider.create());
            default -> {
                return null;
            }
        }
        try (AwsCredentialsProviderChain chain = sources.build()) {
            return chain.resolveCredentials();
        } catch (SdkException none) {
            return null;
        }
    }

    private static void put(Credentials credentials, AwsCredentials keys) {
        S3Secrets.put(credentials, S3Secrets.ACCESS_KEY, keys.accessKeyId());
        S3Secrets.put(credentials, S3Secrets.SECRET_KEY, keys.secretAccessKey());
        if (keys instanceof AwsSessionCredentials session) {
            S3Secrets.put(credentials, S3Secrets.SESSION_TOKEN, session.sessionToken());
        }
    }
}
