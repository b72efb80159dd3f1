package io.varve.client.model;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Stream;

/** A path from the cluster's root. Names are bytes; ".." is kept, since symlinks decide what it means. */
public record ClusterPath(List<ByteString> names) {
    public static final ClusterPath ROOT = new ClusterPath(List.of());

    public ClusterPath {
        names = List.copyOf(names);
    }

    public static ClusterPath of(String text) {
        return of(ByteString.copyFromUtf8(text));
    }

    /** A leading slash makes no difference. */
    public static ClusterPath of(ByteString bytes) {
        return new ClusterPath(Splitter.on('/')
                .omitEmptyStrings()
                .splitToStream(bytes.toString(StandardCharsets.ISO_8859_1))
                .filter(name -> !name.equals("."))
                .map(name -> ByteString.copyFrom(name, StandardCharsets.ISO_8859_1))
                .toList());
    }

    public boolean isRoot() {
        return names.isEmpty();
    }

    public ClusterPath child(ByteString name) {
        return new ClusterPath(Stream.concat(names.stream(), Stream.of(name)).toList());
    }

    public ClusterPath child(String name) {
        return child(ByteString.copyFromUtf8(name));
    }

    /** The path that the other's names lead to from this one. */
    public ClusterPath resolve(ClusterPath below) {
        return new ClusterPath(
                Stream.concat(names.stream(), below.names.stream()).toList());
    }

    /** The root is its own parent. */
    public ClusterPath parent() {
        return isRoot() ? this : new ClusterPath(names.subList(0, names.size() - 1));
    }

    /** Whether it is that path or lies below it. */
    public boolean startsWith(ClusterPath above) {
        return names.size() >= above.names.size()
                && names.subList(0, above.names.size()).equals(above.names);
    }

    /** Empty for the root. */
    public ByteString name() {
        return isRoot() ? ByteString.EMPTY : names.get(names.size() - 1);
    }

    public ByteString toBytes() {
        ByteString slash = ByteString.copyFromUtf8("/");
        return isRoot()
                ? slash
                : ByteString.copyFrom(
                        names.stream().flatMap(name -> Stream.of(slash, name)).toList());
    }

    /** For messages: bytes that are not UTF-8 are replaced. */
    @Override
    public String toString() {
        return toBytes().toStringUtf8();
    }
}
