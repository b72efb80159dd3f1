<?xml version="1.0" encoding="UTF-8"?>
<!-- Hides HDFS's defaults. Once a job has copied them, dfs.replication would look chosen, and override its directory's. -->
<configuration/>
