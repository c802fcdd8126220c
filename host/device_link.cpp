#include "host/device_link.h"

#include <algorithm>

#include "bundled/bundle.h"
#include "runtime/core/error.h"
#include "transport/sockets.h"

namespace bpte {
namespace {

constexpr Seconds kWelcomeTime{10};
constexpr size_t kChunkBytes = size_t{256} << 10;
// Above this, passing and mapping a descriptor is cheaper than copying.
constexpr size_t kLargestLocalCopy = size_t{32} << 10;
constexpr size_t kLargestBacklog = size_t{1} << 20;
constexpr size_t kJobsPerWorker = 96;
constexpr size_t kMostJobsInFlight = 512;
constexpr uint64_t kMostBytesInFlight = uint64_t{16} << 20;

}  // namespace

std::shared_ptr<Channel> connect_to(EventLoop& loop, const std::string& address, const std::string& key_file) {
  const Address parsed = Address::parse(address);
  const bool needs_key = !parsed.is_local() && !key_file.empty();
  return connect(loop, parsed, needs_key ? std::optional(read_key_file(key_file)) : std::nullopt);
}

DeviceLink::DeviceLink(EventLoop& loop, std::shared_ptr<Channel> channel, std::string address, Events events)
    : channel_(std::move(channel)), address_(std::move(address)), events_(std::move(events)), patience_(loop) {
  patience_.set(kWelcomeTime, [this] { lose(fmt::format("no daemon answered within {} s", kWelcomeTime.count())); });
  channel_->start({.on_message = [this](Message&& message) { handle(std::move(message)); },
                   .on_lost = [this](const std::string& reason) { lose(reason); },
                   .on_drained =
                       [this] {
                         continue_upload();
                         events_.on_room();
                       }});
  channel_->send(Hello{});
}

bool DeviceLink::has_room(const Task& task, size_t share) {
  if (!welcome_ || lost_ || waiting_ || channel_->backlog() >= kLargestBacklog) return false;
  // An upload would take CPU time from the bundle being timed.
  if (task.plan.timed) return flights_.empty();
  const size_t workers = std::clamp<size_t>(welcome_->workers, 1, kMostJobsInFlight);
  const size_t window = std::clamp(share, workers, std::min(workers * kJobsPerWorker, kMostJobsInFlight));
  if (flights_.size() >= window) filling_ = false;
  if (flights_.size() <= window * 3 / 4) filling_ = true;
  return filling_ && (flights_.size() < 2 || bytes_in_flight_ < kMostBytesInFlight);
}

void DeviceLink::submit(size_t number, const Task& task, bool alone) {
  Submit request{.job = number, .name = task.path, .plan = task.plan, .alone = alone};
  Flight flight{.traced = task.plan.trace != TraceLevel::kOff};
  try {
    prepare(task, request, flight);
  } catch (const Error& error) {
    return events_.on_end({number, verdict_of(error)}, true);
  }
  bytes_in_flight_ += flight.bytes;
  flights_[number] = std::move(flight);
  waiting_ = std::move(request);
  continue_upload();
}

// Everything that can fail comes before the first message.
void DeviceLink::prepare(const Task& task, Submit& request, Flight& flight) {
  InputFile bundle;
  try {
    bundle = InputFile::open(task.path);
  } catch (const Error& error) {
    throw Error(Fault::kInvalid, error.what());
  }
  verify_bundle_size(bundle.size);
  flight.most_cases = bundle.size / 4;

  require(task.weights.size() <= kMostDataFiles, "a bundle can have at most {} weights files", kMostDataFiles);
  std::map<std::string, InputFile> new_weights;
  for (const WeightsFile& weights : task.weights) {
    try {
      if (!weights_.contains(weights.path)) new_weights[weights.path] = InputFile::open(weights.path);
    } catch (const Error& error) {
      throw error.within("weights file " + weights.path);
    }
  }

  if (bundle.size <= (channel_->is_local() ? kLargestLocalCopy : kChunkBytes) && new_weights.empty()) {
    buffer_.resize(kChunkBytes);
    const std::span<std::byte> contents = std::span(buffer_).first(bundle.size);
    bundle.read(0, contents);
    request.contents = contents;
    flight.bytes = bundle.size;
  } else {
    request.file = open_upload(std::move(bundle), flight);
  }
  for (const WeightsFile& weights : task.weights) {
    SentWeights& sent = weights_[weights.path];
    if (sent.id == 0) sent = {open_upload(std::move(new_weights[weights.path]), flight), weights.last_use};
    request.data.push_back({sent.id, weights.path});
  }
}

uint32_t DeviceLink::open_upload(InputFile file, Flight& flight) {
  const uint32_t id = next_file_++;
  if (channel_->is_local()) {
    channel_->send(FileOpen{id, file.size, true}, {&file.descriptor, 1});
  } else {
    channel_->send(FileOpen{id, file.size, false});
    flight.bytes += file.size;
    uploads_.push_back({id, std::move(file)});
  }
  return id;
}

void DeviceLink::continue_upload() {
  if (!waiting_) return;
  for (; !uploads_.empty(); uploads_.pop_front()) {
    for (Upload& upload = uploads_.front(); upload.sent < upload.file.size;) {
      if (channel_->backlog() >= kLargestBacklog) return;
      buffer_.resize(kChunkBytes);
      const auto chunk = std::span(buffer_).first(std::min<uint64_t>(kChunkBytes, upload.file.size - upload.sent));
      try {
        upload.file.read(upload.sent, chunk);
      } catch (const Error& error) {
        return lose(fmt::format("the upload for {} broke off: {}", waiting_->name, error.what()));
      }
      channel_->send(FileChunk{upload.id, chunk});
      upload.sent += chunk.size();
    }
  }
  const uint64_t job = waiting_->job;
  const uint32_t file = waiting_->file;
  channel_->send(*std::exchange(waiting_, std::nullopt));
  if (file != 0) channel_->send(FileClose{file});
  std::erase_if(weights_, [&](const auto& entry) {
    const bool done = entry.second.last_use <= job;
    if (done) channel_->send(FileClose{entry.second.id});
    return done;
  });
}

DeviceLink::Flight& DeviceLink::flight_of(uint64_t job) {
  const auto found = flights_.find(job);
  verify(found != flights_.end() && !(waiting_ && waiting_->job == job),
         "the daemon reported on a bundle that it was not running");
  return found->second;
}

void DeviceLink::greet(const Welcome& welcome) {
  require(welcome.protocol == kProtocolVersion, "{}", describe_version_conflict(Hello{}, welcome));
  patience_.cancel();
  welcome_ = welcome;
  device_ = welcome.device.empty() ? "an unnamed device" : welcome.device;
  if (!address_.empty()) device_ += " at " + address_;
  events_.on_room();
}

void DeviceLink::handle(Message&& message) {
  if (const auto* refusal = std::get_if<Refusal>(&message)) return lose("the daemon refused: " + refusal->reason);
  if (const auto* welcome = std::get_if<Welcome>(&message); welcome != nullptr && !welcome_) return greet(*welcome);
  if (auto* end = std::get_if<CaseEnd>(&message)) {
    Flight& flight = flight_of(end->job);
    const CaseResult& result = end->result;
    verify(flight.cases.emplace(result.suite, result.index).second && flight.cases.size() <= flight.most_cases,
           "the daemon reported a case twice, or more cases than the bundle can hold");
    verify(result.verdict.status != Status::kPass ||
               (result.executions > 0 && result.mismatched_executions == 0 && result.differences.empty()),
           "the daemon reported a pass for a case that did not run or did not match");
    return events_.on_case(end->job, std::move(end->result));
  }
  if (const auto* chunk = std::get_if<TraceChunk>(&message)) {
    verify(flight_of(chunk->job).traced, "the daemon sent a trace that was not asked for");
    return events_.on_trace(chunk->job, *chunk);
  }
  const auto* end = std::get_if<JobEnd>(&message);
  verify(end != nullptr, "the daemon sent a message out of turn");
  const Flight& flight = flight_of(end->job);
  verify(end->case_count == flight.cases.size(), "the daemon counted {} cases and sent {}", end->case_count,
         flight.cases.size());
  verify(end->verdict.status == Status::kSkipped || is_failure(end->verdict.status),
         "the daemon passed a bundle apart from its cases");
  bytes_in_flight_ -= flight.bytes;
  flights_.erase(end->job);
  events_.on_end(*end, true);
  events_.on_room();
}

void DeviceLink::lose(const std::string& reason) {
  if (std::exchange(lost_, true)) return;
  channel_->close();
  patience_.cancel();
  const std::string name = address_.empty() ? "the private daemon" : address_;
  const std::string problem =
      fmt::format("{} {}: {}", welcome_ ? "lost the connection to" : "cannot use", name, reason);
  events_.on_lost(problem);
  for (const auto& entry : std::exchange(flights_, {})) events_.on_end({entry.first, {Status::kError, problem}}, false);
}

}  // namespace bpte
