package io.varve.cli.hadoop;

import com.google.common.collect.ImmutableList;
import io.varve.compute.jvm.JvmCommand;
import java.io.IOException;
import java.util.List;

/** Tells a compute daemon how to start a JVM for the tasks of Hadoop jobs. */
public final class TaskJvmCommand implements JvmCommand {
    @Override
    public List<String> arguments() throws IOException {
        return ImmutableList.<String>builder()
                .addAll(HadoopJars.jobJvm())
                .add("io.varve.hadoop.task.TaskMain")
                .build();
    }
}
