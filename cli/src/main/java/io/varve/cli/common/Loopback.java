package io.varve.cli.common;

import com.google.common.base.Ascii;
import com.google.common.net.InetAddresses;
import java.net.InetAddress;
import java.net.UnknownHostException;
import org.jspecify.annotations.Nullable;

/** Addresses that only their own machine can reach. */
public final class Loopback {
    private Loopback() {}

    /** Whether the host is written so that it can only be meant as one: as such a number, or as localhost. */
    public static boolean isMeant(String host) {
        return InetAddresses.isInetAddress(host)
                ? InetAddresses.forString(host).isLoopbackAddress()
                : Ascii.toLowerCase(host).matches("(.*\\.|ip6-)?localhost(\\..*)?");
    }

    /**
     * The loopback address that an ordinary host name leads to here, as Debian's /etc/hosts has the machine's own lead
     * to 127.0.1.1. Null if it leads elsewhere or nowhere, or {@link #isMeant}.
     */
    public static @Nullable String behind(String host) {
        try {
            InetAddress found = isMeant(host) ? null : InetAddress.getByName(host);
            return found != null && found.isLoopbackAddress() ? InetAddresses.toAddrString(found) : null;
        } catch (UnknownHostException e) {
            return null;
        }
    }
}
