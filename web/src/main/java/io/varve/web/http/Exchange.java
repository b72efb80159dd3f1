package io.varve.web.http;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.stream.JsonWriter;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.handler.codec.TooLongFrameException;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.DefaultHttpContent;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.DefaultHttpResponse;
import io.netty.handler.codec.http.DefaultLastHttpContent;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import io.netty.handler.ssl.SslHandler;
import io.varve.protocol.error.FsException;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import javax.net.ssl.SSLPeerUnverifiedException;
import org.jspecify.annotations.Nullable;

/** One request and its answer, for one thread. Only bodies that stream make that thread wait for the client. */
public final class Exchange {
    public static final String JSON = "application/json; charset=utf-8";
    public static final long UNKNOWN_LENGTH = -1;

    /** Hadoop's client leaves a stream idle for as long as its program does. */
    private static final Duration SILENCE_LIMIT = Duration.ofMinutes(10);

    private static final int BUFFER_BYTES = 64 << 10;

    private final Channel channel;
    private final HttpRequest request;
    private final Inbox inbox;
    private final HttpHeaders headers = new DefaultHttpHeaders();
    private @Nullable Target target;
    private ChannelFuture lastWrite;
    private BooleanSupplier allowed = () -> true;
    private boolean bodyRequested;
    private boolean begun;
    private boolean ended;

    public interface Sink {
        void accept(ByteBuffer bytes) throws IOException;
    }

    public interface JsonAuthor {
        void write(JsonWriter json) throws IOException;
    }

    /** Gson takes a while to load, and most daemons never need it. */
    private static final class Json {
        static final Gson GSON =
                new GsonBuilder().serializeNulls().disableHtmlEscaping().create();
    }

    Exchange(Channel channel, HttpRequest request, Inbox inbox) {
        this.channel = channel;
        this.request = request;
        this.inbox = inbox;
        lastWrite = channel.newSucceededFuture();
        headers.set("Cache-Control", "no-store")
                .set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
                .set("Cross-Origin-Resource-Policy", "same-origin")
                .set("Referrer-Policy", "no-referrer")
                .set("X-Content-Type-Options", "nosniff");
    }

    public String method() {
        return request.method().name();
    }

    /** GET or HEAD. */
    public boolean isRead() {
        return request.method().equals(HttpMethod.GET) || request.method().equals(HttpMethod.HEAD);
    }

    public Target target() {
        if (target == null) {
            target = new Target(request.uri());
        }
        return target;
    }

    /** Empty if it is absent. */
    public String header(String name) {
        return request.headers().get(name, "");
    }

    /** As the client sent it. */
    public String url() throws Refusal {
        String host = header("Host");
        if (!host.matches("[A-Za-z0-9._:\\[\\]-]+")) {
            throw new Refusal(400, "The request needs a Host header.");
        }
        StringBuilder url = new StringBuilder(isSecure() ? "https://" : "http://").append(host);
        request.uri()
                .chars()
                .forEach(c -> url.append(c > ' ' && c < 0x7f ? Character.toString(c) : "%%%02X".formatted(c)));
        return url.toString();
    }

    public boolean isSecure() {
        return channel.pipeline().get(SslHandler.class) != null;
    }

    /** Null unless the client has shown one from the cluster's CA. */
    public @Nullable X509Certificate clientCertificate() {
        SslHandler tls = channel.pipeline().get(SslHandler.class);
        try {
            return tls == null
                    ? null
                    : (X509Certificate) tls.engine().getSession().getPeerCertificates()[0];
        } catch (SSLPeerUnverifiedException none) {
            return null;
        }
    }

    /** Bodies that stream, in either direction, break off once this no longer holds. */
    public void goOnWhile(BooleanSupplier stillLoggedIn) {
        allowed = stillLoggedIn;
    }

    /** Passes on the request's body, piece by piece. It returns only if the whole has arrived. */
    public void receive(Sink sink) throws IOException {
        if (!header("Content-Range").isEmpty()) {
            throw new Refusal(400, "An upload cannot be resumed or sent in ranges; send the whole of it.");
        }
        bodyRequested = true;
        inbox.setStreaming(true);
        if (HttpUtil.is100ContinueExpected(request)) {
            channel.writeAndFlush(new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.CONTINUE));
        }
        for (boolean last = false; !last; ) {
            HttpContent part = inbox.takeContent(SILENCE_LIMIT);
            try {
                requireAllowed();
                last = part instanceof LastHttpContent;
                if (part.content().isReadable()) {
                    sink.accept(part.content().nioBuffer());
                }
            } finally {
                part.release();
            }
        }
    }

    public Exchange with(String header, String value) {
        headers.set(header, value);
        return this;
    }

    /** Once an answer has begun it cannot be replaced; its connection is closed, so that the client sees it cut short. */
    public void send(int status, String type, byte[] body) {
        if (!begun) {
            channel.write(head(status, type, body.length));
            lastWrite = channel.writeAndFlush(new DefaultLastHttpContent(Unpooled.wrappedBuffer(body)));
            ended = true;
        }
    }

    public void sendNothing(int status) {
        send(status, "application/octet-stream", new byte[0]);
    }

    public void sendText(int status, String line) {
        send(status, "text/plain; charset=utf-8", (line + "\n").getBytes(StandardCharsets.UTF_8));
    }

    /** The value is made of maps, lists and records. */
    public void sendJson(int status, Object value) {
        send(status, JSON, (Json.GSON.toJson(value) + "\n").getBytes(StandardCharsets.UTF_8));
    }

    /** For an answer of any size. One that fails within its first 64 KiB can still be replaced by a refusal. */
    public void streamJson(JsonAuthor author) throws IOException {
        OutputStream body = new OutputStream() {
            @Override
            public void write(int value) throws IOException {
                write(new byte[] {(byte) value}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                if (!begun) {
                    begin(JSON, UNKNOWN_LENGTH);
                }
                stream(Unpooled.copiedBuffer(bytes, offset, length));
            }
        };
        JsonWriter json = new JsonWriter(
                new OutputStreamWriter(new BufferedOutputStream(body, BUFFER_BYTES), StandardCharsets.UTF_8));
        author.write(json);
        json.close();
        end();
    }

    /** Begins a successful answer, whose body follows by {@link #stream} and {@link #end}. */
    public void begin(String type, long length) {
        lastWrite = channel.writeAndFlush(head(200, type, length));
    }

    /** Takes over the buffer, and waits until the one before it has left. */
    public void stream(ByteBuf bytes) throws IOException {
        ChannelFuture earlier = lastWrite;
        lastWrite = channel.writeAndFlush(new DefaultHttpContent(bytes));
        await(earlier);
        requireAllowed();
    }

    public void end() throws IOException {
        lastWrite = channel.writeAndFlush(LastHttpContent.EMPTY_LAST_CONTENT);
        await(lastWrite);
        ended = true;
    }

    void requireWellFormed() throws Refusal {
        if (request.decoderResult().cause() instanceof TooLongFrameException) {
            throw new Refusal(431, "The request's URL or its headers are too long.");
        } else if (request.decoderResult().isFailure() || !request.uri().startsWith("/")) {
            throw new Refusal(400, "The request is not well-formed HTTP.");
        }
        try {
            target();
        } catch (IllegalArgumentException e) {
            throw new Refusal(400, "A percent sign in a URL must be followed by two hex digits; write it as %%25.");
        }
    }

    ChannelFuture lastWrite() {
        return lastWrite;
    }

    boolean leavesConnectionUsable() {
        return ended && !headers.contains("Connection", "close", true);
    }

    private HttpResponse head(int status, String type, long length) {
        begun = true;
        // A client that was never told to go on may or may not send its body.
        boolean inStep =
                request.decoderResult().isSuccess() && (bodyRequested || !HttpUtil.is100ContinueExpected(request));
        boolean modern = request.protocolVersion().equals(HttpVersion.HTTP_1_1);
        if (!inStep || !modern || !HttpUtil.isKeepAlive(request)) {
            headers.set("Connection", "close");
        }
        if (length != UNKNOWN_LENGTH) {
            headers.set("Content-Length", length);
        } else if (modern) {
            headers.set("Transfer-Encoding", "chunked");
        }
        // Hadoop's client, known by this header, needs no type; and its shaded jars of 3.5.0 fail on parsing any.
        if (!request.headers().contains("X-Hadoop-Accept-EZ")) {
            headers.set("Content-Type", type);
        }
        return new DefaultHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.valueOf(status), headers);
    }

    private void requireAllowed() throws Refusal {
        if (!allowed.getAsBoolean()) {
            throw new Refusal(401, "That login has ended.");
        }
    }

    private void await(ChannelFuture write) throws IOException {
        try {
            if (write.await(SILENCE_LIMIT.toMillis()) && write.isSuccess()) {
                return;
            }
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
        channel.close();
        throw new Refusal(408, "The client has stopped reading.");
    }
}
