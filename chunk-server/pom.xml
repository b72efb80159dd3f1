<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.varve</groupId>
    <artifactId>varve</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>varve-chunk-server</artifactId>
  <description>Appends, reads, verifies and copies chunks on local disks.</description>

  <dependencies>
    <dependency>
      <groupId>io.varve</groupId>
      <artifactId>varve-protocol</artifactId>
    </dependency>
    <dependency>
      <groupId>com.github.luben</groupId>
      <artifactId>zstd-jni</artifactId>
    </dependency>
  </dependencies>
</project>
