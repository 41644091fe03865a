import java.io.IOException;
import java.util.Set;
import org.apache.flink.api.common.accumulators.LongCounter;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.BulkWriter;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.connector.file.table.FileSystemConnectorOptions;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.FileSystem.WriteMode;
import org.apache.flink.core.fs.Path;
import org.apache.flink.formats.parquet.row.ParquetRowDataBuilder;
import org.apache.flink.streaming.api.functions.sink.legacy.RichSinkFunction;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.legacy.SinkFunctionProvider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;
import org.apache.hadoop.conf.Configuration;

/**
 * Takes inserts and updates, and counts them. Given a path, each task also writes them to a Parquet file in the order
 * in which they came. As with Flink's `blackhole`, the job is spared from sending a row's old value before its new one.
 */
@SuppressWarnings("deprecation") // Only the older kind of sink has accumulators.
public record RecordingSink(String folder, RowType type) implements DynamicTableSink {
  /** The name of the accumulator with the count. */
  static final String ROWS = "rows";

  @Override
  public ChangelogMode getChangelogMode(ChangelogMode requested) {
    var mode = ChangelogMode.newBuilder();
    requested.getContainedKinds().stream()
        .filter(kind -> kind != RowKind.UPDATE_BEFORE)
        .forEach(mode::addContainedKind);
    return mode.build();
  }

  @Override
  public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
    return SinkFunctionProvider.of(new Recorder(folder, type));
  }

  @Override
  public DynamicTableSink copy() {
    return this;
  }

  @Override
  public String asSummaryString() {
    return "recording";
  }

  private static final class Recorder extends RichSinkFunction<RowData> {
    private final String folder;
    private final RowType type;
    private final LongCounter rows = new LongCounter();
    private transient FSDataOutputStream file;
    private transient BulkWriter<RowData> writer;

    Recorder(String folder, RowType type) {
      this.folder = folder;
      this.type = type;
    }

    @Override
    public void open(OpenContext context) throws IOException {
      getRuntimeContext().addAccumulator(ROWS, rows);
      if (folder != null) {
        var path = new Path(folder, getRuntimeContext().getTaskInfo().getIndexOfThisSubtask() + ".parquet");
        file = path.getFileSystem().create(path, WriteMode.NO_OVERWRITE);
        writer = ParquetRowDataBuilder.createWriterFactory(type, new Configuration(), /* utc= */ true).create(file);
      }
    }

    @Override
    public void invoke(RowData row, Context context) throws IOException {
      if (row.getRowKind() == RowKind.DELETE || row.getRowKind() == RowKind.UPDATE_BEFORE) {
        throw new IOException("The query took a row back, which this sink cannot record");
      }
      rows.add(1L);
      if (writer != null) {
        writer.addElement(row);
      }
    }

    @Override
    public void finish() throws IOException {
      if (writer != null) {
        writer.finish();
        file.close();
      }
    }
  }

  public static final class Factory implements DynamicTableSinkFactory {
    @Override
    public DynamicTableSink createDynamicTableSink(Context context) {
      String folder = context.getCatalogTable().getOptions().get("path");
      return new RecordingSink(folder, (RowType) context.getPhysicalRowDataType().getLogicalType());
    }

    @Override
    public String factoryIdentifier() {
      return "recording";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
      return Set.of();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
      return Set.of(FileSystemConnectorOptions.PATH);
    }
  }
}
