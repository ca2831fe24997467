import java.io.PrintWriter;
import java.time.Duration;
import java.util.Locale;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/**
 * Count and sum by minute and path in Flink SQL's batch mode, written to ./out.csv.
 *
 * <p>Arguments: FILE PARALLELISM. It runs the job twice, and prints the wall and CPU seconds of the second.
 */
public final class ByMinute {
  private static final String QUERY =
      "SELECT DATE_FORMAT(m, 'yyyy-MM-dd''T''HH:mm:ss''Z'''), path, hits, total FROM ("
          + " SELECT FLOOR(ts TO MINUTE) AS m, path, COUNT(*) AS hits, SUM(`bytes`) AS total"
          + " FROM requests GROUP BY FLOOR(ts TO MINUTE), path)";

  public static void main(String[] arguments) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("parallelism.default", arguments[1]);
    settings.setString("table.local-time-zone", "UTC");
    settings.setString("taskmanager.memory.managed.size", "1g");
    TableEnvironment tables =
        TableEnvironment.create(EnvironmentSettings.newInstance().inBatchMode().withConfiguration(settings).build());
    tables.executeSql(
        "CREATE TABLE requests (ts TIMESTAMP_LTZ(3), path STRING, `bytes` BIGINT) WITH ('connector' = 'filesystem',"
            + " 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601', 'path' = '"
            + arguments[0].replace("'", "''")
            + "')");
    run(tables);
    long start = System.nanoTime();
    Duration cpu = cpuTime();
    run(tables);
    System.out.printf(
        Locale.ROOT, "[%f, %f]%n", (System.nanoTime() - start) / 1e9, cpuTime().minus(cpu).toNanos() / 1e9);
    System.exit(0);
  }

  private static void run(TableEnvironment tables) throws Exception {
    try (CloseableIterator<Row> rows = tables.executeSql(QUERY).collect();
        PrintWriter out = new PrintWriter("out.csv")) {
      out.println("minute,path,hits,total");
      rows.forEachRemaining(
          row -> out.println(row.getField(0) + "," + row.getField(1) + "," + row.getField(2) + "," + row.getField(3)));
    }
  }

  private static Duration cpuTime() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
  }
}
