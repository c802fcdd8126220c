#pragma once

#include <functional>
#include <string>

#include "daemon/scheduler.h"
#include "daemon/uploads.h"

namespace bpte {

// Takes one line, which may hold any text from a client.
using Log = std::function<void(const std::string&)>;

// What the sessions of one daemon have in common.
struct SessionContext {
  EventLoop& loop;
  Scheduler& scheduler;
  std::string device;
  std::string upload_folder;
  Log log;
};

// One client's connection. Its jobs are cancelled when it ends.
class Session final : JobOwner {
 public:
  // `on_end` is called once, and may destroy the session.
  Session(const SessionContext& context, std::shared_ptr<Channel> channel, std::string peer, Callback on_end);
  ~Session() override;
  Session(const Session&) = delete;

 private:
  void handle(Message&& message);
  void dispatch(Message&& message);
  void greet(const Hello& hello);
  void submit(Submit&& request);
  void refuse(const std::string& reason);
  void end(const std::string& reason);
  void throttle();

  void case_ended(const Job& job, CaseResult&& result) override;
  void traced(const Job& job, Bytes data, bool cut) override;
  bool is_congested() const override;
  void job_ended(const Job& job, const Verdict& verdict) override;

  const SessionContext& context_;
  const std::shared_ptr<Channel> channel_;
  const std::string peer_;
  const Callback on_end_;
  Uploads uploads_;
  Timer patience_;
  Timer stall_;  // Runs while a worker waits for the client to read.
  enum class Phase { kGreeting, kServing, kLeaving } phase_ = Phase::kGreeting;
  size_t open_jobs_ = 0;
  size_t held_bytes_ = 0;
};

}  // namespace bpte
