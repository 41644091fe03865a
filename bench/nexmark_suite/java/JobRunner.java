import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * Keeps a Flink cluster on the loopback address, with as many slots as the argument says. Each line of input is a
 * {@link Job} in JSON, and is answered by a line with its seconds and rows, or with an error.
 */
public final class JobRunner {
  private static final String LOOPBACK = "127.0.0.1";
  private static final Map<String, String> CLUSTER_SETTINGS = Map.of(
      "jobmanager.bind-host", LOOPBACK,
      "taskmanager.bind-host", LOOPBACK,
      "taskmanager.host", LOOPBACK,
      "rest.address", LOOPBACK,
      "rest.bind-address", LOOPBACK,
      "rest.bind-port", "0",
      // A long collection must not look like a lost worker.
      "heartbeat.timeout", "10 min",
      // Window operators buffer their input here.
      "taskmanager.memory.managed.size", "512m");

  public record Job(
      Map<String, String> settings,
      List<String> declarations,
      String query,
      Map<String, String> sink,
      List<String> partitionBy) {}

  public static void main(String[] arguments) throws Exception {
    var configuration = new MiniClusterConfiguration.Builder()
        .setConfiguration(Configuration.fromMap(CLUSTER_SETTINGS))
        .setCommonBindAddress(LOOPBACK)
        .setNumSlotsPerTaskManager(Integer.parseInt(arguments[0]))
        .build();
    var json = new ObjectMapper();
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (var cluster = new MiniCluster(configuration)) {
      cluster.start();
      for (String line; (line = input.readLine()) != null; ) {
        Map<String, Object> reply;
        try {
          reply = run(cluster, json.readValue(line, Job.class));
        } catch (Exception error) {
          reply = Map.of("error", rootCause(error).toString());
        }
        System.out.println(json.writeValueAsString(reply));
      }
    }
  }

  private static Throwable rootCause(Throwable error) {
    return error.getCause() == null ? error : rootCause(error.getCause());
  }

  private static Map<String, Object> run(MiniCluster cluster, Job job) throws Exception {
    var settings = Configuration.fromMap(job.settings());
    var streams = new StreamExecutionEnvironment(settings);
    var tables =
        StreamTableEnvironment.create(streams, EnvironmentSettings.newInstance().withConfiguration(settings).build());
    job.declarations().forEach(tables::executeSql);
    var sink = TableDescriptor.forConnector(job.sink().get("connector"));
    job.sink().forEach(sink::option);
    sink.partitionedBy(job.partitionBy().toArray(String[]::new));

    long started = System.nanoTime();
    tables.createStatementSet().addInsert(sink.build(), tables.sqlQuery(job.query())).attachAsDataStream();
    JobExecutionResult result = cluster.executeJobBlocking(streams.getStreamGraph().getJobGraph());
    double seconds = (System.nanoTime() - started) / 1e9;
    return Map.of("seconds", seconds, "rows", result.getAllAccumulatorResults().getOrDefault(RecordingSink.ROWS, 0L));
  }
}
