package io.varve.compute.stream;

import com.google.protobuf.ByteString;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.Launch;
import io.varve.compute.wire.Split;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/**
 * The environment variables with which Hadoop streaming describes a task, under both their current and deprecated
 * names.
 */
final class TaskVariables {
    private final Map<String, ByteString> variables = new LinkedHashMap<>();

    private TaskVariables() {}

    static Map<String, ByteString> of(Launch launch, Split split) {
        TaskVariables task = new TaskVariables();
        JobSpec job = launch.getJob();
        boolean map = !launch.getTask().getReduce();
        // In Hadoop's format, since programs parse these ids.
        String id = String.format(
                Locale.ROOT,
                "%s_0001_%s_%06d",
                job.getId().substring("job-".length()),
                map ? "m" : "r",
                launch.getTask().getIndex());
        task.set(job.getId(), "mapreduce_job_id", "mapred_job_id");
        task.set(job.getName(), "mapreduce_job_name", "mapred_job_name");
        task.set(launch.getMaps(), "mapreduce_job_maps", "mapred_map_tasks");
        task.set(job.getReduces(), "mapreduce_job_reduces", "mapred_reduce_tasks");
        task.set(job.getOutput(), "mapreduce_output_fileoutputformat_outputdir", "mapred_output_dir");
        task.set(map, "mapreduce_task_ismap", "mapred_task_is_map");
        task.set(launch.getTask().getIndex(), "mapreduce_task_partition", "mapred_task_partition");
        task.set("task_" + id, "mapreduce_task_id", "mapred_tip_id");
        task.set(
                "attempt_" + id + "_" + Long.toUnsignedString(launch.getAttempt()),
                "mapreduce_task_attempt_id",
                "mapred_task_id");
        if (map && split.getMoreCount() == 0) {
            task.set(split.getPath(), "mapreduce_map_input_file", "map_input_file");
            task.set(split.getOffset(), "mapreduce_map_input_start", "map_input_start");
            task.set(split.getLength(), "mapreduce_map_input_length", "map_input_length");
        }
        task.variables.putAll(job.getStreaming().getEnvironmentMap());
        return task.variables;
    }

    private void set(Object value, String name, String oldName) {
        ByteString bytes = value instanceof ByteString raw ? raw : ByteString.copyFromUtf8(value.toString());
        variables.put(name, bytes);
        variables.put(oldName, bytes);
    }
}
