package io.varve.cli.common;

import com.google.common.base.Ascii;
import com.google.common.net.InetAddresses;
import java.net.InetAddress;
import java.net.UnknownHostException;
import org.jspecify.annotations.Nullable;

/** Addresses that only their own machine can reach. */
public final class Loopback {
    private Loopback() {}

    /** Whether the host is explicitly loopback: a loopback IP address, or a name such as localhost. */
    public static boolean isExplicit(String host) {
        return InetAddresses.isInetAddress(host)
                ? InetAddresses.forString(host).isLoopbackAddress()
                : Ascii.toLowerCase(host).matches("(.*\\.|ip6-)?localhost(\\..*)?");
    }

    /**
     * The loopback address to which an ordinary host name resolves here, as Debian resolves a machine's own name to
     * 127.0.1.1. Null if it resolves to something else, does not resolve, or {@link #isExplicit}.
     */
    public static @Nullable String behind(String host) {
        try {
            InetAddress found = isExplicit(host) ? null : InetAddress.getByName(host);
            return found != null && found.isLoopbackAddress() ? InetAddresses.toAddrString(found) : null;
        } catch (UnknownHostException e) {
            return null;
        }
    }
}
