<?xml version="1.0" encoding="UTF-8"?>
<!-- Where the defaults of s3a:// in Varve's commands differ from Hadoop's. -->
<configuration>
  <property>
    <!-- Hadoop's own list, with the profiles of ~/.aws added. -->
    <name>fs.s3a.aws.credentials.provider</name>
    <value>
      org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider,
      org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider,
      software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider,
      software.amazon.awssdk.auth.credentials.ProfileCredentialsProvider,
      org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider
    </value>
  </property>
  <property>
    <!-- In Hadoop's default, under /tmp, any user could read what is being uploaded. -->
    <name>fs.s3a.buffer.dir</name>
    <value>${varve.s3.buffer}</value>
  </property>
  <property>
    <!-- Hadoop's default may cache more than a task's heap holds. -->
    <name>fs.s3a.input.stream.type</name>
    <value>classic</value>
  </property>
</configuration>
