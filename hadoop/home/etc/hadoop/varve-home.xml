<?xml version="1.0" encoding="UTF-8"?>
<!-- Varve's jar loads these over whichever core-site.xml a program has, if this folder is on its class path. -->
<configuration>
  <property>
    <name>fs.hdfs.impl</name>
    <value>io.varve.hadoop.fs.HdfsPaths</value>
  </property>
  <property>
    <name>fs.AbstractFileSystem.hdfs.impl</name>
    <value>io.varve.hadoop.fs.VarveAbstractFileSystem</value>
  </property>
  <property>
    <name>fs.AbstractFileSystem.varve.impl</name>
    <value>io.varve.hadoop.fs.VarveAbstractFileSystem</value>
  </property>
  <property>
    <name>fs.trash.classname</name>
    <value>io.varve.hadoop.fs.VarveTrashPolicy</value>
  </property>
  <property>
    <!-- HBase's default, asyncfs, speaks to DataNodes itself. -->
    <name>hbase.wal.provider</name>
    <value>filesystem</value>
  </property>
  <property>
    <name>hbase.wal.regiongrouping.delegate.provider</name>
    <value>filesystem</value>
  </property>
  <property>
    <!-- Hive 4's child JVM for a map join always fails. Hive's own default would replace a value that is not final. -->
    <name>hive.exec.submit.local.task.via.child</name>
    <value>false</value>
    <final>true</final>
  </property>
</configuration>
