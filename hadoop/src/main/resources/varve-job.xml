<?xml version="1.0" encoding="UTF-8"?>
<!-- Where the defaults of `varve job jar` differ from Hadoop's. -->
<configuration>
  <property>
    <name>fs.defaultFS</name>
    <value>varve:///</value>
  </property>
  <property>
    <name>fs.varve.impl</name>
    <value>io.varve.hadoop.fs.VarveFileSystem</value>
  </property>
  <property>
    <name>mapreduce.framework.name</name>
    <value>varve</value>
  </property>
  <property>
    <!-- Version 2 shows the output of tasks before the job has succeeded, and leaves it there if the job fails. -->
    <name>mapreduce.fileoutputcommitter.algorithm.version</name>
    <value>1</value>
  </property>
  <property>
    <name>mapreduce.job.jvm.numtasks</name>
    <value>-1</value>
  </property>
  <property>
    <name>mapreduce.client.submit.file.replication</name>
    <value>${varve.replication}</value>
  </property>
  <property>
    <!-- The scheduler holds its answer until the job ends, so the client need not wait as well. -->
    <name>mapreduce.client.completion.pollinterval</name>
    <value>1</value>
  </property>
  <property>
    <name>mapreduce.client.progressmonitor.pollinterval</name>
    <value>1</value>
  </property>
  <property>
    <!-- Under Kerberos, Hadoop submits no job unless it can name a renewer of tokens. -->
    <name>yarn.resourcemanager.principal</name>
    <value>varve</value>
  </property>
  <property>
    <name>io.file.buffer.size</name>
    <value>65536</value>
  </property>
</configuration>
