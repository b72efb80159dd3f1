package io.varve.hadoop.s3;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;

/** Loads {@code varve-s3.xml} in the JVM of a shell or of a job's driver. */
public final class S3Defaults {
    public static final String BUFFER_FOLDER = "fs.s3a.buffer.dir";

    private S3Defaults() {}

    public static void add() {
        System.setProperty("varve.s3.buffer", privateFolder());
        Configuration.addDefaultResource("varve-s3.xml");
    }

    private static String privateFolder() {
        try {
            File folder = Files.createTempDirectory("varve-s3-").toFile();
            folder.deleteOnExit();
            return folder.getPath();
        } catch (IOException e) {
            // Only an upload needs the folder, so only that should fail.
            return "/dev/null";
        }
    }
}
