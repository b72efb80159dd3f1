package io.varve.web.webhdfs;

import com.google.common.base.Ascii;
import com.google.common.base.Splitter;
import com.google.gson.Gson;
import com.google.protobuf.ByteString;
import io.varve.client.hdfs.Xattrs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.NameText;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.protocol.error.FsException;
import io.varve.web.files.UserFiles;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/** The WebHDFS operations on xattrs. A value is written as getfattr(1) writes it: "text", 0xHEX or 0sBASE64. */
record XattrOperations(Exchange exchange, UserFiles user, ClusterPath path) {
    private static final String NAME = "xattr.name";

    void list() throws IOException {
        // The list is JSON inside a string.
        exchange.sendJson(200, Map.of("XAttrNames", new Gson().toJson(xattrs().names())));
    }

    void get() throws IOException {
        Function<byte[], String> encoder = encoder();
        List<String> names =
                exchange.target().all(NAME).stream().map(NameText::of).toList();
        Map<String, byte[]> values = names.isEmpty() ? xattrs().all() : xattrs().get(names);
        exchange.sendJson(
                200,
                Map.of(
                        "XAttrs",
                        values.entrySet().stream()
                                .map(xattr -> Map.of("name", xattr.getKey(), "value", encoder.apply(xattr.getValue())))
                                .toList()));
    }

    void set() throws IOException {
        String given = exchange.target().required("flag").toStringUtf8();
        List<String> flags = Splitter.on(',').trimResults().splitToList(Ascii.toUpperCase(given));
        if (!Set.of("CREATE", "REPLACE").containsAll(flags)) {
            throw new HttpException(400, "The parameter 'flag' must be CREATE, REPLACE or both, not '%s'.", given);
        }
        byte[] value = decode(exchange.target().bytes("xattr.value"));
        xattrs().set(name(), value, flags.contains("CREATE"), flags.contains("REPLACE"));
        exchange.sendNothing(200);
    }

    void remove() throws IOException {
        xattrs().remove(name());
        exchange.sendNothing(200);
    }

    private Xattrs xattrs() throws FsException {
        return new Xattrs(user.fs(), ReadOperations.existing(user, path));
    }

    private String name() throws HttpException {
        return NameText.of(exchange.target().required(NAME));
    }

    /** Unless text is asked for, a value that JSON cannot carry as text comes as base64. */
    private Function<byte[], String> encoder() throws HttpException {
        Function<byte[], String> text = value -> '"' + new String(value, StandardCharsets.UTF_8) + '"';
        Function<byte[], String> base64 = value -> "0s" + Base64.getEncoder().encodeToString(value);
        String encoding = exchange.target().text("encoding");
        return switch (Ascii.toLowerCase(encoding)) {
            case "" -> value -> (ByteString.copyFrom(value).isValidUtf8() ? text : base64).apply(value);
            case "text" -> text;
            case "base64" -> base64;
            case "hex" -> value -> "0x" + HexFormat.of().formatHex(value);
            default ->
                throw new HttpException(
                        400, "The parameter 'encoding' must be text, hex or base64, not '%s'.", encoding);
        };
    }

    private static byte[] decode(ByteString given) throws HttpException {
        String text = given.toString(StandardCharsets.ISO_8859_1);
        try {
            if (text.matches("(?s)\".*\"")) {
                return given.substring(1, given.size() - 1).toByteArray();
            } else if (text.matches("(?is)0x.*")) {
                return HexFormat.of().parseHex(text.substring(2));
            }
            return text.matches("(?is)0s.*") ? Base64.getDecoder().decode(text.substring(2)) : given.toByteArray();
        } catch (IllegalArgumentException e) {
            throw new HttpException(
                    400, "The parameter 'xattr.value' must be hex after 0x, and base64 after 0s; put text in quotes.");
        }
    }
}
