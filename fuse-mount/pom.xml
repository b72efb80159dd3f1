<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.varve</groupId>
    <artifactId>varve</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>varve-fuse-mount</artifactId>
  <description>Turns kernel calls into client calls.</description>

  <dependencies>
    <dependency>
      <groupId>io.varve</groupId>
      <artifactId>varve-client</artifactId>
    </dependency>
    <dependency>
      <groupId>com.github.serceman</groupId>
      <artifactId>jnr-fuse</artifactId>
    </dependency>
  </dependencies>
</project>
