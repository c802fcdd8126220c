#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "host/task.h"
#include "transport/channel.h"

namespace bpte {

// The key file is read only for an address on TCP. Throws Error.
std::shared_ptr<Channel> connect_to(EventLoop& loop, const std::string& address, const std::string& key_file);

// A client's connection to one daemon. It uploads tasks, and checks that what comes back answers them.
class DeviceLink {
 public:
  // Tasks go by the number that submit() was given.
  struct Events {
    std::function<void(size_t task, CaseResult&& result)> on_case;
    // `whole` is false when the link was lost first.
    std::function<void(const JobEnd& end, bool whole)> on_end;
    std::function<void(size_t task, const TraceChunk& chunk)> on_trace;
    Callback on_room;
    std::function<void(const std::string& reason)> on_lost;
  };

  // `address` is for messages, and is empty for the private daemon.
  DeviceLink(EventLoop& loop, std::shared_ptr<Channel> channel, std::string address, Events events);
  ~DeviceLink() { channel_->close(); }
  DeviceLink(const DeviceLink&) = delete;

  bool is_connecting() const { return !welcome_ && !lost_; }
  bool is_lost() const { return lost_; }
  const std::string& device() const { return device_; }

  // Whether to submit the task now. `share` is how many tasks this device should hold at most, workers allowing.
  bool has_room(const Task& task, size_t share);
  // A task whose files cannot be read ends at once.
  void submit(size_t number, const Task& task, bool alone);

 private:
  struct Flight {
    uint64_t bytes = 0;  // That went over the connection.
    uint64_t most_cases = 0;
    bool traced = false;
    std::set<std::pair<uint32_t, uint32_t>> cases;
  };
  struct Upload {
    uint32_t id = 0;
    InputFile file;
    uint64_t sent = 0;
  };
  struct SentWeights {
    uint32_t id = 0;
    size_t last_use = 0;
  };

  void prepare(const Task& task, Submit& request, Flight& flight);
  uint32_t open_upload(InputFile file, Flight& flight);
  void continue_upload();
  void handle(Message&& message);
  void greet(const Welcome& welcome);
  Flight& flight_of(uint64_t job);
  void lose(const std::string& reason);

  const std::shared_ptr<Channel> channel_;
  const std::string address_;
  const Events events_;
  Timer patience_;
  std::optional<Welcome> welcome_;
  std::string device_;
  bool lost_ = false;

  std::map<uint64_t, Flight> flights_;
  uint64_t bytes_in_flight_ = 0;
  bool filling_ = true;  // Refilling waits for some room, to batch the writes.

  std::optional<Submit> waiting_;  // For its uploads.
  std::deque<Upload> uploads_;
  std::map<std::string, SentWeights> weights_;
  uint32_t next_file_ = 1;
  std::vector<std::byte> buffer_;
};

}  // namespace bpte
