#include "cluster/worker.h"

#include "cluster/hosted_query.h"

namespace headrace::cluster {

class Worker::Host {
 public:
  Host(const Runtime& runtime, Transport& transport, const std::string& host, bool has_threads)
      : runtime_(runtime),
        transport_(transport),
        errands_(has_threads),
        listener_(transport.listen(host, std::bind_front(&Host::answer, this))),
        address_(listener_->address()) {}
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() { listener_.reset(); }

  const std::string& address() const { return address_; }

 private:
  using SessionPython = std::pair<std::string, std::shared_ptr<WorkerPool>>;

  std::string answer(std::string_view bytes, const std::stop_token& stop) {
    try {
      Request request = decode_request(bytes);
      return std::visit(
          [&](auto& body) { return encode_reply(handle(request.query, std::move(body), stop)); },
          request.body);
    } catch (...) {
      return encode_failure(current_error());
    }
  }

  template <class Body>
  Body::Reply handle(const std::string& query, Body&& body, const std::stop_token& stop) {
    return find(query)->handle(std::forward<Body>(body), stop);
  }

  Done handle(const std::string& query, Open&& open, const std::stop_token& stop) {
    auto python = python_for(open.job.session);
    auto hosted = std::make_shared<HostedQuery>(std::move(open), runtime_, std::move(python),
                                                fetcher_for(query), errands_);
    const std::scoped_lock lock(mutex_);
    if (!stop.stop_requested()) queries_[query] = std::move(hosted);
    return {};
  }

  Done handle(const std::string& query, Close close, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto entry = queries_.extract(query);
    if (queries_.empty()) links_.clear();
    lock.unlock();
    return entry ? entry.mapped()->handle(close, stop) : Done();
  }

  // Python takes a second to start, so the last few sessions keep theirs for their next query.
  std::shared_ptr<WorkerPool> python_for(const std::string& session) {
    constexpr size_t kSessionsKept = 4;
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(pythons_, session, &SessionPython::first);
    if (known == pythons_.end()) {
      pythons_.emplace_front(session, std::make_shared<WorkerPool>(runtime_));
    } else {
      pythons_.splice(pythons_.begin(), pythons_, known);
    }
    if (pythons_.size() > kSessionsKept) pythons_.pop_back();
    return pythons_.front().second;
  }

  std::shared_ptr<HostedQuery> find(const std::string& query) {
    const std::scoped_lock lock(mutex_);
    const auto found = queries_.find(query);
    if (found == queries_.end()) throw internal_error("A worker was asked about a query that has ended.");
    return found->second;
  }

  TaskRunner::FetchFrom fetcher_for(std::string query) {
    return [this, query = std::move(query)](const std::string& address, const Fetch& fetch,
                                            const std::stop_token& stop) {
      if (address == address_) return find(query)->outputs().read(fetch);
      return Rows::decode(ask(*link_to(address), query, fetch, stop));
    };
  }

  std::shared_ptr<Link> link_to(const std::string& address) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Link>& link = links_[address];
    if (!link) link = transport_.connect(address);
    return link;
  }

  const Runtime& runtime_;
  Transport& transport_;
  Errands errands_;
  std::mutex mutex_;                  // guards the next three
  std::list<SessionPython> pythons_;  // last used first
  std::map<std::string, std::shared_ptr<HostedQuery>> queries_;
  std::map<std::string, std::shared_ptr<Link>> links_;
  std::unique_ptr<Listener> listener_;
  const std::string address_;
};

Worker::Worker(const Runtime& runtime, Transport& transport, const std::string& host, bool has_threads)
    : host_(std::make_unique<Host>(runtime, transport, host, has_threads)) {}

Worker::~Worker() = default;

std::string Worker::address() const { return host_->address(); }

}  // namespace headrace::cluster
