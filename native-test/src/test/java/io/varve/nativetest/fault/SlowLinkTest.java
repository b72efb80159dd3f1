package io.varve.nativetest.fault;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Tag("long")
class SlowLinkTest {
    /** The mount is in its own network namespace, and reaches the cluster's loopback address over a throttled link. */
    private static final String SCRIPT = """
            ip link set lo up
            varve cluster up "$DIR" --meta-servers 3 --no-web >&2
            unshare --net sleep 900 & holder=$!
            trap 'kill $holder' EXIT
            until [ "$(readlink /proc/$holder/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.1; done
            far() { nsenter --net --target $holder "$@"; }
            ip link add wire type veth peer name wire netns $holder
            set_up='echo 1 > /proc/sys/net/ipv4/conf/wire/route_localnet; ip address add $0/24 dev wire; ip link set dev wire up
              tc qdisc add dev wire root tbf rate 2mbit burst 32k latency 300ms'
            bash -ec "$set_up" 10.77.0.1
            far bash -ec "$set_up; ip route add 127.0.0.1 via 10.77.0.1" 10.77.0.2
            mkdir slow
            far "$(command -v varve)" mount slow >&2

            # Each takes longer than an append, an idle chunk and the cluster are waited for.
            head -c 18M /dev/urandom > large
            head -c 2M /dev/urandom > queued
            cp large slow/large & first=$!
            sleep 1
            cp queued slow/queued
            wait $first
            cmp large "$MNT/large"
            cmp queued "$MNT/queued"
            echo written
            cp large "$MNT/other"
            cmp large slow/other
            sent=$(tc -statistics qdisc show dev wire | awk '/Sent/ { print $2 }')
            ((sent < 2 * $(stat -c %s large))) && echo read || echo "$sent bytes sent"
            """;

    @Test
    @Timeout(value = 12, unit = TimeUnit.MINUTES)
    void aMountBehindALinkOf250KilobytesASecondWritesAndReadsWithoutAnError() {
        try (LocalCluster cluster = LocalCluster.prepare()) {
            assertThat(cluster.shell()
                            .within(Duration.ofMinutes(10))
                            .with("SCRIPT", SCRIPT)
                            .ok("unshare --net bash -e -o pipefail -c \"$SCRIPT\""))
                    .isEqualTo("written\nread\n");
        }
    }
}
