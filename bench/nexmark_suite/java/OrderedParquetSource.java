import java.io.IOException;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.FileSourceSplit;
import org.apache.flink.connector.file.src.assigners.FileSplitAssigner;
import org.apache.flink.connector.file.src.assigners.SimpleSplitAssigner;
import org.apache.flink.connector.file.src.enumerate.NonSplittingRecursiveEnumerator;
import org.apache.flink.connector.file.src.reader.BulkFormat;
import org.apache.flink.connector.file.src.util.Utils;
import org.apache.flink.connector.file.table.FileSystemConnectorOptions;
import org.apache.flink.connector.file.table.PartitionFieldExtractor;
import org.apache.flink.core.fs.Path;
import org.apache.flink.formats.parquet.ParquetColumnarRowInputFormat;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.SourceProvider;
import org.apache.flink.table.connector.source.abilities.SupportsProjectionPushDown;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Flink's own file source and vectorized Parquet reader, with files handed out in the order of their names. The stock
 * SQL connector hands them out in any order, which would put most rows behind the watermark.
 */
public final class OrderedParquetSource implements ScanTableSource, LookupTableSource, SupportsProjectionPushDown {
  private static final int BATCH_ROWS = 2048;

  private final Path folder;
  private RowType type;

  private OrderedParquetSource(Path folder, RowType type) {
    this.folder = folder;
    this.type = type;
  }

  @Override
  public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
    return SourceProvider.of(
        FileSource.forBulkFileFormat(format(), folder).setSplitAssigner(OrderedParquetSource::inOrder).build());
  }

  @Override
  public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
    return LookupFunctionProvider.of(new LookupInMemory(format(), folder, type, context.getKeys()[0][0]));
  }

  private BulkFormat<RowData, FileSourceSplit> format() {
    return ParquetColumnarRowInputFormat.createPartitionedFormat(
        new org.apache.hadoop.conf.Configuration(), type, InternalTypeInfo.of(type), List.of(),
        PartitionFieldExtractor.forFileSystem(""), BATCH_ROWS, /* isUtcTimestamp= */ true, /* isCaseSensitive= */ true);
  }

  private static FileSplitAssigner inOrder(Collection<FileSourceSplit> splits) {
    Comparator<FileSourceSplit> byName = Comparator.comparing(split -> split.path().getName());
    // This assigner takes from the end of its list.
    return new SimpleSplitAssigner(splits.stream().sorted(byName.reversed()).toList());
  }

  @Override
  public boolean supportsNestedProjection() {
    return false;
  }

  @Override
  public void applyProjection(int[][] fields, DataType projected) {
    type = (RowType) projected.getLogicalType();
  }

  @Override
  public ChangelogMode getChangelogMode() {
    return ChangelogMode.insertOnly();
  }

  @Override
  public DynamicTableSource copy() {
    return new OrderedParquetSource(folder, type);
  }

  @Override
  public String asSummaryString() {
    return folder.toString();
  }

  /** Holds a whole table, by a BIGINT column whose values are unique. */
  public static final class LookupInMemory extends LookupFunction {
    private final BulkFormat<RowData, FileSourceSplit> format;
    private final Path folder;
    private final RowType type;
    private final int keyColumn;
    private final Map<Long, List<RowData>> rows = new HashMap<>();

    LookupInMemory(BulkFormat<RowData, FileSourceSplit> format, Path folder, RowType type, int keyColumn) {
      this.format = format;
      this.folder = folder;
      this.type = type;
      this.keyColumn = keyColumn;
    }

    @Override
    public void open(FunctionContext context) throws IOException {
      var serializer = new RowDataSerializer(type);
      for (var split : new NonSplittingRecursiveEnumerator().enumerateSplits(new Path[] {folder}, 1)) {
        Utils.forEachRemaining(
            format.createReader(new Configuration(), split),
            row -> rows.put(row.getLong(keyColumn), List.of(serializer.toBinaryRow(row).copy())));
      }
    }

    @Override
    public Collection<RowData> lookup(RowData key) {
      return rows.getOrDefault(key.getLong(0), List.of());
    }
  }

  public static final class Factory implements DynamicTableSourceFactory {
    @Override
    public DynamicTableSource createDynamicTableSource(Context context) {
      var folder = new Path(context.getCatalogTable().getOptions().get("path"));
      return new OrderedParquetSource(folder, (RowType) context.getPhysicalRowDataType().getLogicalType());
    }

    @Override
    public String factoryIdentifier() {
      return "ordered-parquet";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
      return Set.of(FileSystemConnectorOptions.PATH);
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
      return Set.of();
    }
  }
}
