package io.varve.daemon.runtime;

import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogManager;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import org.slf4j.LoggerFactory;

/** Brings the warnings of libraries that use the JDK's logging, such as gRPC, into the daemon's log. */
final class JdkLogBridge extends Handler {
    private JdkLogBridge() {}

    static void forward() {
        LogManager.getLogManager().reset();
        Logger.getLogger("").setLevel(Level.WARNING);
        Logger.getLogger("").addHandler(new JdkLogBridge());
    }

    @Override
    public void publish(LogRecord event) {
        LoggerFactory.getLogger(String.valueOf(event.getLoggerName()))
                .warn(new SimpleFormatter().formatMessage(event), event.getThrown());
    }

    @Override
    public void flush() {}

    @Override
    public void close() {}
}
