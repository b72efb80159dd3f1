import java.io.IOException;
import java.security.PrivilegedExceptionAction;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;

/** PRINCIPAL KEYTAB USER...: makes a file as the service and for each user, and prints its folder and its owner. */
public class Proxying {
    public static void main(String[] arguments) throws Exception {
        Configuration conf = new Configuration();
        conf.set("hadoop.security.authentication", "kerberos");
        UserGroupInformation.setConfiguration(conf);
        UserGroupInformation.loginUserFromKeytab(arguments[0], arguments[1]);
        PrivilegedExceptionAction<String> write = () -> {
            FileSystem files = FileSystem.get(conf);
            files.create(new Path("by-service")).close();
            return files.getHomeDirectory().toUri().getPath() + " "
                    + files.getFileStatus(new Path("by-service")).getOwner();
        };
        System.out.println(write.run());
        for (String user : List.of(arguments).subList(2, arguments.length)) {
            try {
                System.out.println(UserGroupInformation.createProxyUser(user, UserGroupInformation.getLoginUser())
                        .doAs(write));
            } catch (IOException e) {
                System.out.println(user + (e.getMessage().contains("proxy-users") ? " refused" : " " + e));
            }
        }
    }
}
