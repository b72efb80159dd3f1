package io.varve.cli.common;

import com.google.protobuf.ByteString;
import io.varve.client.model.ClusterPath;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.HexFormat;

/** Local paths to and from their exact bytes. URIs are the JDK's only way to do that. */
public final class RawPaths {
    private static final Path ROOT = Path.of("/");
    /** Path.toUri() stats the file. Below /dev/null that fails at once, and cannot block on a mount. */
    private static final Path NOWHERE = Path.of("/dev/null");

    private RawPaths() {}

    /** Keeps "..", and drops "." and repeated slashes. */
    public static Path of(ByteString bytes) {
        Path path = bytes.startsWith(ByteString.copyFromUtf8("/")) ? ROOT : Path.of("");
        for (ByteString name : ClusterPath.of(bytes).names()) {
            String escaped = HexFormat.of().withPrefix("%").formatHex(name.toByteArray());
            path = path.resolve(Path.of(URI.create("file:///" + escaped)).getName(0));
        }
        return path;
    }

    /** The bytes of a path that has a single component. */
    public static ByteString bytesOf(Path name) {
        String escaped = NOWHERE.resolve(name).toUri().getRawPath();
        String raw = URLDecoder.decode(escaped.replace("+", "%2B"), StandardCharsets.ISO_8859_1);
        return ByteString.copyFrom(raw.substring(raw.lastIndexOf('/') + 1), StandardCharsets.ISO_8859_1);
    }
}
