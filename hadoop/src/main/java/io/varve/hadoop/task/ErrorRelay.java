package io.varve.hadoop.task;

import java.io.IOException;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.lib.MultithreadedMapRunner;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * Wraps the mapper of a MultithreadedMapRunner, which propagates only IOExceptions and RuntimeExceptions. An Error
 * would just end a pool thread, and the task could commit without that record before the uncaught-exception handler had
 * run.
 */
@SuppressWarnings("NullAway.Init") // Hadoop instantiates it, and then calls configure.
final class ErrorRelay implements Mapper<Object, Object, Object, Object> {
    private static final String MAPPER = "varve.relayed.mapper.class";

    private Mapper<Object, Object, Object, Object> mapper;

    static void installIfNeeded(JobConf conf) {
        if (!conf.getUseNewMapper() && MultithreadedMapRunner.class.isAssignableFrom(conf.getMapRunnerClass())) {
            conf.setClass(MAPPER, conf.getMapperClass(), Mapper.class);
            conf.setMapperClass(ErrorRelay.class);
        }
    }

    @Override
    @SuppressWarnings("unchecked") // The runner does not check the types of records either.
    public void configure(JobConf conf) {
        conf.setMapperClass(conf.getClass(MAPPER, null, Mapper.class));
        mapper = ReflectionUtils.newInstance(conf.getMapperClass(), conf);
    }

    @Override
    public void map(Object key, Object value, OutputCollector<Object, Object> output, Reporter reporter)
            throws IOException {
        try {
            mapper.map(key, value, output, reporter);
        } catch (IOException | RuntimeException e) {
            throw e;
        } catch (Throwable e) {
            throw new IOException(e);
        }
    }

    @Override
    public void close() throws IOException {
        mapper.close();
    }
}
