package io.varve.daemon.http;

import com.google.common.base.Ascii;
import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.List;

/** A request's path and parameters. Their strings hold one byte in each character, since file names are bytes. */
public final class RequestTarget {
    private final String path;
    private final ListMultimap<String, String> parameters = ArrayListMultimap.create();

    /** Throws IllegalArgumentException for a stray percent sign. */
    RequestTarget(String uri) {
        // The decoder would drop parameters past its limit in silence. The limit on a URL's length bounds them.
        QueryStringDecoder decoder =
                new QueryStringDecoder(uri, StandardCharsets.ISO_8859_1, true, Integer.MAX_VALUE, true);
        path = decoder.path();
        decoder.parameters().forEach((name, values) -> parameters.putAll(Ascii.toLowerCase(name), values));
    }

    /** Percent-encodes bytes so that they are safe anywhere in a URL or a header. */
    public static String encode(ByteString bytes) {
        return URLEncoder.encode(bytes.toString(StandardCharsets.ISO_8859_1), StandardCharsets.ISO_8859_1)
                .replace("+", "%20")
                .replace("*", "%2A");
    }

    public String path() {
        return path;
    }

    public boolean has(String name) {
        return !bytes(name).isEmpty();
    }

    /** Empty if it is absent. */
    public ByteString bytes(String name) {
        return parameters.containsKey(name) ? all(name).get(0) : ByteString.EMPTY;
    }

    /** Every value of a repeated parameter. The other methods take the first. */
    public List<ByteString> all(String name) {
        return Lists.transform(parameters.get(name), value -> ByteString.copyFrom(value, StandardCharsets.ISO_8859_1));
    }

    public ByteString required(String name) throws HttpException {
        if (!has(name)) {
            throw new HttpException(400, "The parameter '%s' is missing.", name);
        }
        return bytes(name);
    }

    public String text(String name) {
        return bytes(name).toStringUtf8();
    }

    public boolean flag(String name) throws HttpException {
        return switch (Ascii.toLowerCase(text(name))) {
            case "true" -> true;
            case "false", "" -> false;
            default -> throw invalid(name, "true or false");
        };
    }

    public long number(String name, long least, long most, long fallback) throws HttpException {
        Long number = has(name) ? Longs.tryParse(text(name)) : Long.valueOf(fallback);
        if (number == null || (has(name) && (number < least || number > most))) {
            throw invalid(name, "a whole number from " + least + " to " + most);
        }
        return number;
    }

    /** A required parameter that holds permission bits in octal. */
    public int octal(String name) throws HttpException {
        if (!text(name).matches("0?[0-7]{1,4}")) {
            throw invalid(name, "an octal mode such as 644");
        }
        return Integer.parseInt(text(name), 8);
    }

    private HttpException invalid(String name, String expected) {
        return new HttpException(400, "The parameter '%s' must be %s, not '%s'.", name, expected, text(name));
    }
}
