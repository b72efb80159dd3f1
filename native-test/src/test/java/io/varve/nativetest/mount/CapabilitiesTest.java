package io.varve.nativetest.mount;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Files are created through mount $B and used through mount $A, which has nothing cached, so that the server makes the
 * decision.
 */
class CapabilitiesTest {
    private static final String FUNCTIONS = """
            with() { setpriv --reuid 4321 --regid 4321 --clear-groups --inh-caps=+$1 --ambient-caps=+$1 "${@:2}"; }
            root_without() { setpriv --bounding-set=$1 "${@:2}"; }
            try() { if "$@" >/dev/null 2>&1; then printf y; else printf n; fi; }
            """;

    private final Hosts hosts = Hosts.fresh();

    @Test
    void eachCapabilityGrantsWhatItDoesOnALocalDisk() {
        List<String> rows = hosts.run(FUNCTIONS + """
                row() {
                  local cap=$1 at=$3/$1
                  (mkdir $2/$cap; cd $2/$cap; mkdir -m 700 private; echo x > private/f; mkdir -m 777 open; mkdir -m 1777 sticky
                   for f in closed owned given sticky/f; do echo x > $f; chmod 600 $f; done
                   echo x > mine; chown 4321:7 mine; echo x > program; chmod 4777 program)
                  try with $cap cat $at/private/f; try with $cap ls $at/private
                  try with $cap sh -c "echo y >> $at/closed"; try with $cap touch $at/new
                  try with $cap chmod 640 $at/owned; try with $cap rm -f $at/sticky/f
                  try with $cap chown 5:5 $at/given; try with $cap mknod $at/open/null c 1 3
                  with $cap chmod 2755 $at/mine; try test -g $at/mine
                  with $cap sh -c "echo y >> $at/program"; try test -u $at/program
                  try with $cap setfattr -n trusted.k -v v $at/open
                  try with $cap setfattr -n security.capability -v 0sAQAAAgAgAAAAAAAAAAAAAAAAAAA= $at/owned
                  echo " $cap"
                }
                local=$(mktemp -d); chmod 755 $local; trap 'rm -r $local' EXIT
                for cap in kill dac_read_search dac_override fowner chown mknod fsetid sys_admin setfcap; do
                  row $cap $local $local >> $local/expected; row $cap $B $A
                done | tee $local/seen
                diff $local/expected $local/seen >&2
                """);

        assertThat(rows)
                .containsExactly(
                        "nnnnnnnnnnnn kill",
                        "yynnnnnnnnnn dac_read_search",
                        "yyyynnnnnnnn dac_override",
                        "nnnnyynnnnnn fowner",
                        "nnnnnnynnnnn chown",
                        "nnnnnnnynnnn mknod",
                        "nnnnnnnnyynn fsetid",
                        "nnnnnnnnnnyn sys_admin",
                        "nnnnnnnnnnny setfcap");
    }

    @Test
    void rootHasOnlyTheCapabilitiesThatItHolds() {
        assertThat(hosts.run(FUNCTIONS + """
                (cd $B; echo x > closed; chown 5 closed; chmod 600 closed; echo x > program; chmod 4755 program
                 setfattr -n trusted.k -v v program; echo x > shared; chgrp 7 shared; chmod 2755 shared)
                try root_without -dac_override,-dac_read_search cat closed; try cat closed; echo
                root_without -sys_admin getfattr -m - program | wc -l; getfattr -m - program | grep trusted
                root_without -fsetid sh -c 'echo y >> program; setfacl -m u:5:r shared'; stat -c %a program shared
                """)).containsExactly("ny", "0", "trusted.k", "755", "755");
    }

    @Test
    void capabilitiesInAUserNamespaceGrantNothing() {
        assertThat(hosts.run(FUNCTIONS + """
                (cd $B; echo x > roots; chmod 600 roots; echo x > own; chown 4321:4321 own; chmod 000 own
                 echo x > program; chmod 4777 program; setfattr -n trusted.k -v v program)
                inside() { as 4321 unshare --user --map-root-user "$@"; }
                try inside true; try inside cat roots; try inside cat own; cat own > /dev/null; try inside cat own; echo
                inside getfattr -m - program | wc -l
                inside sh -c 'echo y >> program'; stat -c %a program
                """)).containsExactly("ynnn", "0", "777");
    }
}
