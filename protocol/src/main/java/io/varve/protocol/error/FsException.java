package io.varve.protocol.error;

import com.google.errorprone.annotations.FormatMethod;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Failure;
import java.io.IOException;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/** A failure with an error code for programs and a one-sentence message for people. */
public final class FsException extends IOException {
    private static final long serialVersionUID = 1;
    private static final int FIRST_NON_ERRNO = 1000;

    private final Failure failure;

    public FsException(Failure failure) {
        super(failure.getSentence());
        this.failure = failure;
    }

    @FormatMethod
    public static FsException of(Code code, String format, @Nullable Object... arguments) {
        return new FsException(Failure.newBuilder()
                .setCode(code)
                .setSentence(format.formatted(arguments))
                .build());
    }

    /** Unwraps a future's failure; one that carries no code becomes EIO. */
    public static FsException from(Throwable thrown) {
        Throwable cause = thrown.getCause();
        if (cause != null && (thrown instanceof CompletionException || thrown instanceof ExecutionException)) {
            return from(cause);
        }
        if (thrown instanceof FsException coded) {
            return coded;
        }
        FsException wrapped = of(Code.EIO, "%s", thrown);
        wrapped.initCause(thrown);
        return wrapped;
    }

    public static FsException interrupted() {
        return of(Code.EINTR, "The wait was interrupted.");
    }

    public Code code() {
        return failure.getCode();
    }

    /** The positive errno that a program should see. */
    public int errno() {
        return failure.getCodeValue() < FIRST_NON_ERRNO ? failure.getCodeValue() : Code.EIO_VALUE;
    }

    public Failure failure() {
        return failure;
    }

    /** For a refusal whose errno alone would mislead, so that those who pass on only that log the sentence. */
    public FsException notable() {
        return new FsException(failure.toBuilder().setNotable(true).build());
    }

    /** Names the chunk server at fault, unless one further down the pipeline is already named. */
    public FsException blaming(long server) {
        return failure.getCulprit() != 0
                ? this
                : new FsException(failure.toBuilder().setCulprit(server).build());
    }

    @Override
    public String getMessage() {
        return failure.getSentence();
    }
}
