<!-- Hadoop's S3 connector for the Hadoop that PySpark ships, and the AWS SDK that it was built on. -->
<ivy-module version="2.0">
  <info organisation="mapwatch" module="s3-jars"/>
  <configurations>
    <conf name="default" transitive="false"/>
  </configurations>
  <dependencies>
    <dependency org="org.apache.hadoop" name="hadoop-aws" rev="3.5.0"/>
    <dependency org="software.amazon.awssdk" name="bundle" rev="2.35.4"/>
    <dependency org="software.amazon.s3.analyticsaccelerator" name="analyticsaccelerator-s3" rev="1.3.1"/>
  </dependencies>
</ivy-module>
