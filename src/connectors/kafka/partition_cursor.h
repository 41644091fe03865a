#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/cluster.h"
#include "connectors/kafka/record_columns.h"

namespace headrace::kafka {

// Reads one partition, range after range. The client fetches ahead into the cursor's queue, so a range that
// begins where the last one ended is usually there already. One thread uses it at a time.
class PartitionCursor {
 public:
  PartitionCursor(Partition partition, Client& client, Cluster& cluster);
  PartitionCursor(const PartitionCursor&) = delete;
  PartitionCursor& operator=(const PartitionCursor&) = delete;
  ~PartitionCursor() { stop_fetching(); }

  // Fetches from `offset`, unless it is there already.
  void move_to(int64_t offset);
  // The next rows before `end`, or nothing once it is there.
  std::optional<Batch> read(int64_t end, const std::vector<size_t>& columns);

  // The end of the partition as the last fetch reported it, or a negative number.
  int64_t last_seen_end() const;

 private:
  void stop_fetching();
  void restart_at(int64_t offset);
  void drop_inbox();
  // Each of these moves `reached_` on, or throws.
  void receive(int64_t end, Millis& waited);
  void take_records(int64_t end, RecordColumns& records);
  void take_event(int64_t end);
  void pass_markers();
  // Returns whether the partition has lost the next offset, in which case it has moved past the loss.
  bool skip_lost_records(int64_t end);

  Partition partition_;
  Client& client_;
  Cluster& cluster_;
  Handle<rd_kafka_topic_t> topic_;
  Handle<rd_kafka_queue_t> queue_;  // null unless it is fetching

  int64_t position_ = -1;  // where the next read begins
  int64_t reached_ = -1;   // no record from `position_` up to here is left; offsets have gaps
  // Messages taken from the queue. It owns those from `next_` on.
  std::vector<rd_kafka_message_t*> inbox_;
  size_t next_ = 0;
  size_t message_bytes_ = 0;  // of a recent one
  std::string last_error_;
};

}  // namespace headrace::kafka
