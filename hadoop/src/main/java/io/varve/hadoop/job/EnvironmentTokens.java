package io.varve.hadoop.job;

import java.io.File;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.StringUtils;

/** The delegation tokens that Hadoop's own login takes from the environment, such as those for WebHDFS. */
final class EnvironmentTokens {
    private EnvironmentTokens() {}

    static void giveTo(UserGroupInformation user) throws IOException {
        for (String name : StringUtils.getTrimmedStringCollection(
                System.getenv(UserGroupInformation.HADOOP_TOKEN_FILE_LOCATION))) {
            File file = new File(name);
            if (file.isFile()) {
                user.addCredentials(Credentials.readTokenStorageFile(file, new Configuration(false)));
            }
        }
        for (String text : StringUtils.getTrimmedStringCollection(System.getenv(UserGroupInformation.HADOOP_TOKEN))) {
            Token<?> token = new Token<>();
            try {
                token.decodeFromUrlString(text);
            } catch (IOException | RuntimeException e) {
                throw new IOException(
                        "HADOOP_TOKEN holds something that is not a token; 'varve web token' prints one.");
            }
            user.addToken(token);
        }
    }
}
