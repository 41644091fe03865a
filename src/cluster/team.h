#pragma once

#include <set>

#include "cluster/cluster.h"
#include "cluster/messages.h"
#include "common/text.h"

namespace headrace::cluster {

// The workers on which a query is open. A query that has to begin anew makes a new team, so nothing that an
// earlier attempt has left or still does can reach it. One thread at a time changes it.
class Team {
 public:
  Team(Cluster& cluster, const Job& job) : cluster_(cluster), job_(job) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { keep_only({}); }

  Cluster& cluster() const { return cluster_; }

  // Opens the query on those that lack it.
  void include(const std::vector<MemberPtr>& members, const std::stop_token& stop);
  void keep_only(const std::vector<MemberPtr>& members);

  // Thread-safe. The cluster is told of a worker that turns out to be lost.
  template <class Body>
  Body::Reply ask(const Member& member, Body body, const std::stop_token& stop) const {
    try {
      return cluster::ask(*member.link, id_, std::move(body), stop);
    } catch (const Error& error) {
      if (lost_address(error)) cluster_.note_loss(error);
      throw;
    }
  }

  // Does not wait, and ignores a failure.
  template <class Body>
  std::future<void> tell(const Member& member, Body body) const {
    if (member.is_lost) return {};
    return cluster_.errands().start(
        [link = member.link, id = id_, body] { cluster::ask(*link, id, body, {}); });
  }

 private:
  struct ByName {
    bool operator()(const MemberPtr& a, const MemberPtr& b) const { return a->name() < b->name(); }
  };
  using Members = std::set<MemberPtr, ByName>;

  Cluster& cluster_;
  const Job& job_;
  const std::string id_ = random_uuid();
  Members open_;
  Members unsure_;                                    // on which opening it may have failed
  std::map<std::string, std::future<void>> closing_;  // by name; it must end before the query is opened again
};

Error too_many_losses(int64_t attempts, const Error& last);

// Runs attempt() again whenever it loses a worker, after begin_anew(), up to spark.task.maxFailures times.
void despite_losses(const Settings& settings, const std::function<void()>& attempt,
                    const std::function<void()>& begin_anew);

}  // namespace headrace::cluster
