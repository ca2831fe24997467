import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs jobs in one JVM, in the working folder. The argument is the heap's size in MiB.
 *
 * <p>A job is two lines of standard input: Flink's settings as NAME=VALUE with spaces between, and statements that end
 * with a query. Its answer is a line of JSON: wall seconds, CPU seconds, peak MiB, and the rows that it left. With the
 * setting keep-rows=true it also writes ./changelog.csv.
 */
public final class Nexmark {
  public static void main(String[] arguments) {
    try {
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
      for (String settings; (settings = input.readLine()) != null; ) {
        run(settings, input.readLine().split(";"));
        System.out.println("[" + Meter.report(Long.parseLong(arguments[0])) + ", " + Drain.NET_ROWS.getAndSet(0) + "]");
      }
      System.exit(0);
    } catch (Throwable error) {
      error.printStackTrace();
      System.exit(1);
    }
  }

  private static void run(String words, String[] statements) throws Exception {
    Configuration settings = new Configuration();
    for (String word : words.split(" ")) settings.setString(word.split("=")[0], word.split("=")[1]);
    TableEnvironment tables = TableEnvironment.create(settings);
    for (int i = 0; i < statements.length - 1; i++) tables.executeSql(statements[i]);
    TableDescriptor sink =
        TableDescriptor.forConnector("nexmark").option("keep-rows", settings.getString("keep-rows", "false")).build();
    Meter.reset();
    tables.sqlQuery(statements[statements.length - 1]).executeInsert(sink).await();
    Files.writeString(Path.of("changelog.csv"), "op\n" + String.join("\n", Drain.LINES));
    Drain.LINES.clear();
  }
}
