package io.varve.protocol.identity;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import java.nio.file.Path;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** With accounts that every Linux has: root and daemon are system accounts, and nobody is not. */
class KerberosUsersTest {
    private static final Config BLANK = Config.blank(Path.of("varve.conf"));

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            *@A.B                          | nobody@A.B      | nobody
            daemon/*@A.B                   | daemon/box@A.B  | daemon
            hdfs@A.B=root, *@A.B = nobody  | hdfs@A.B        | root
            hdfs@A.B=root, *@A.B = nobody  | root@A.B        | nobody
            """)
    void theFirstRuleThatMatchesGivesTheUser(String rules, String principal, String user) throws FsException {
        assertThat(users(rules, "").login(principal, "").getUserName()).isEqualTo(user);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            nobody@AxB          | No rule
            nobody@a.b          | No rule
            nobody@A.B.C        | No rule
            nobody/admin@A.B    | No rule
            nobody\\@C@A.B      | No rule
            root@A.B            | system account
            daemon@A.B          | system account
            65534@A.B           | no account
            +65534@A.B          | no account
            --help@A.B          | no account
            """)
    void aStarGivesOnlyOrdinaryUsersOfItsOwnRealm(String principal, String reason) {
        assertThatThrownBy(() -> users("*@A.B", "").login(principal, "")).hasMessageContaining(reason);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            daemon: *             | nobody | true
            daemon: *             | root   | false
            daemon: @root         | root   | false
            daemon: nobody root   | root   | true
            daemon: @root         | nobody | false
            root: *, nobody: *    | nobody | false
            """)
    void aProxyActsOnlyForThoseWhomItsRuleCovers(String rules, String user, boolean allowed) throws FsException {
        KerberosUsers users = users("daemon@A.B", rules);
        if (allowed) {
            assertThat(users.login("daemon@A.B", user).getUserName()).isEqualTo(user);
        } else {
            assertThatThrownBy(() -> users.login("daemon@A.B", user)).hasMessageContaining("does not let daemon");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"*", "ada", "*@*", "ada@A.B =", "ada@A.B = *", "RULE:[1:$1@$0](.*@A.B)s/@.*//", "DEFAULT"})
    void aRuleWithoutItsRealmOrInAnotherFormIsRefusedWithAnExample(String rule) {
        assertThatThrownBy(() -> users(rule, "")).hasMessageContaining("*@EXAMPLE.COM");
    }

    private static KerberosUsers users(String principals, String proxies) throws FsException {
        return new KerberosUsers(BLANK.with(Setting.KERBEROS_USERS, principals).with(Setting.PROXY_USERS, proxies));
    }
}
