package io.varve.daemon.http;

import com.google.errorprone.annotations.FormatMethod;
import java.io.IOException;

/** A refused request, with its HTTP status and a message for the client. */
public final class HttpException extends IOException {
    private static final long serialVersionUID = 1;

    private final int status;

    @FormatMethod
    public HttpException(int status, String format, Object... arguments) {
        super(format.formatted(arguments));
        this.status = status;
    }

    public int status() {
        return status;
    }
}
