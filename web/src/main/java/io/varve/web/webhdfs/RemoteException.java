package io.varve.web.webhdfs;

import com.google.common.collect.ImmutableMap;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.Map;

/** A failure as WebHDFS reports it. Hadoop's client throws the class that is named. */
public final class RemoteException {
    private RemoteException() {}

    private record Kind(int status, String javaClass) {}

    public static void send(Exchange exchange, IOException failure) {
        Kind kind = failure instanceof HttpException refusal
                ? kindOf(refusal)
                : kindOf(FsException.from(failure).code());
        send(exchange, kind, String.valueOf(failure.getMessage()));
    }

    /** Hadoop's client looks for these words, and then tries again with another token. It gives up on a 401. */
    public static void sendInvalidToken(Exchange exchange) {
        send(
                exchange,
                new Kind(403, "java.lang.SecurityException"),
                "Failed to obtain user group information: org.apache.hadoop.security.token.SecretManager$InvalidToken:"
                        + " That token has ended, or is not from this server; 'varve web token' gives another.");
    }

    /** Hadoop's client takes this exception for an older server's, and then asks for the whole difference at once. */
    static void sendUseWholeDiff(Exchange exchange) {
        send(
                exchange,
                new Kind(400, "org.apache.hadoop.ipc.RpcNoSuchMethodException"),
                "Varve gives a difference whole; use GETSNAPSHOTDIFF.");
    }

    private static void send(Exchange exchange, Kind kind, String message) {
        String simpleName = kind.javaClass().substring(kind.javaClass().lastIndexOf('.') + 1);
        exchange.sendJson(
                kind.status(),
                Map.of(
                        "RemoteException",
                        ImmutableMap.of(
                                "exception", simpleName, "javaClassName", kind.javaClass(), "message", message)));
    }

    private static Kind kindOf(HttpException refusal) {
        return new Kind(
                refusal.status(),
                switch (refusal.status()) {
                    case 400 -> "java.lang.IllegalArgumentException";
                    case 401, 403 -> "org.apache.hadoop.security.AccessControlException";
                    default -> "java.io.IOException";
                });
    }

    private static Kind kindOf(Code code) {
        return switch (code) {
            case ENOENT, ESTALE -> new Kind(404, "java.io.FileNotFoundException");
            case EACCES, EPERM, EROFS -> new Kind(403, "org.apache.hadoop.security.AccessControlException");
            case EEXIST, EISDIR -> new Kind(403, "org.apache.hadoop.fs.FileAlreadyExistsException");
            case ENOTDIR -> new Kind(403, "org.apache.hadoop.fs.ParentNotDirectoryException");
            case ENOTEMPTY -> new Kind(403, "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException");
            case EDQUOT -> new Kind(403, "org.apache.hadoop.hdfs.protocol.QuotaExceededException");
            case EAGAIN -> new Kind(403, "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException");
            case ERANGE -> new Kind(403, "java.io.EOFException");
            case EOPNOTSUPP -> new Kind(400, "java.lang.UnsupportedOperationException");
            case UNREACHABLE, NOT_LEADER, TOO_FEW_SERVERS -> new Kind(503, "java.io.IOException");
            case EIO -> new Kind(500, "java.io.IOException");
            default -> new Kind(403, "java.io.IOException");
        };
    }
}
