<?xml version="1.0" encoding="UTF-8"?>
<!-- For a Configuration that a task makes itself. -->
<configuration>
  <property>
    <!-- The submitter's, which the task's JVM has as a system property. -->
    <name>fs.defaultFS</name>
    <value>${fs.varve.default}</value>
  </property>
</configuration>
