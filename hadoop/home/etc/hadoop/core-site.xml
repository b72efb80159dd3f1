<?xml version="1.0" encoding="UTF-8"?>
<!-- An upgrade replaces this folder. Keep a site's settings in a folder of their own, and name it in HADOOP_CONF_DIR. -->
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property>
    <name>fs.defaultFS</name>
    <value>${fs.varve.default}</value>
  </property>
  <property>
    <!-- The home's commands replace it by the first of varve.conf's hdfs-authorities. -->
    <name>fs.varve.default</name>
    <value>varve:///</value>
  </property>
  <!-- The hadoop command makes this, with the variable above expanded, since Pig does not expand it. -->
  <xi:include href="varve-default-fs.xml">
    <xi:fallback/>
  </xi:include>
  <!-- For a program that reads these settings before it opens a FileSystem. -->
  <xi:include href="varve-home.xml"/>
</configuration>
