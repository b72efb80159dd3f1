package io.varve.hadoop.submit;

import static org.assertj.core.api.Assertions.assertThat;

import org.apache.hadoop.mapreduce.JobID;
import org.junit.jupiter.api.Test;

class JobIdsTest {
    @Test
    void onlyAJobsOwnIdNamesIt() {
        String job = "job-0000000000ff";
        assertThat(JobIds.inHadoop(job)).hasToString("job_255_0001");
        assertThat(JobIds.inVarve(JobID.forName("job_255_0001"))).isEqualTo(job);
        assertThat(JobIds.inVarve(JobID.forName("job_255_0002"))).isNotEqualTo(job);
        assertThat(JobIds.inVarve(new JobID(Long.toString((1L << 48) + 255), 1)))
                .isNotEqualTo(job);
    }
}
