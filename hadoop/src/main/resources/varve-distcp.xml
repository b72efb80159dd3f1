<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property>
    <name>distcp.copy.listing.class</name>
    <value>io.varve.hadoop.fs.CheckedCopyListing</value>
  </property>
</configuration>
