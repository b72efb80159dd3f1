package io.varve.hadoop.job;

/** The names of what Varve adds to a job's staging folder, for its tasks. */
public final class StagedFiles {
    /** Hadoop's tokens and secrets, if the job has any. */
    public static final String CREDENTIALS = "varve.credentials";

    private StagedFiles() {}
}
