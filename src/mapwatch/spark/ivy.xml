<!-- Delta's own jars. Their other dependencies (Hadoop, Parquet, Jackson, Log4j) ship with Spark,
     some in newer versions, so a transitive resolve would only add conflicts. -->
<ivy-module version="2.0">
  <info organisation="mapwatch" module="delta-jars"/>
  <configurations>
    <conf name="default" transitive="false"/>
  </configurations>
  <dependencies>
    <dependency org="io.delta" name="delta-spark_4.3_2.13" rev="4.5.0"/>
    <dependency org="io.delta" name="delta-storage" rev="4.5.0"/>
    <dependency org="io.delta" name="delta-kernel-api" rev="4.5.0"/>
    <dependency org="io.delta" name="delta-kernel-defaults" rev="4.5.0"/>
    <dependency org="io.delta" name="delta-kernel-unitycatalog" rev="4.5.0"/>
    <dependency org="io.unitycatalog" name="unitycatalog-client" rev="0.8.0"/>
    <dependency org="io.unitycatalog" name="unitycatalog-hadoop" rev="0.8.0"/>
  </dependencies>
</ivy-module>
