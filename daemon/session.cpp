#include "daemon/session.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace bpte {
namespace {

constexpr Seconds kGreetingTime{10};
constexpr Seconds kLeavingTime{2};
constexpr Seconds kStallTime{120};
constexpr size_t kCongestedBytes = size_t{8} << 20;
constexpr size_t kMostOpenJobs = 4096;
constexpr size_t kMostHeldBytes = size_t{32} << 20;
constexpr size_t kMostUnreadBytes = size_t{64} << 20;

}  // namespace

Session::Session(const SessionContext& context, std::shared_ptr<Channel> channel, std::string peer, Callback on_end)
    : context_(context),
      channel_(std::move(channel)),
      peer_(std::move(peer)),
      on_end_(std::move(on_end)),
      uploads_(context.upload_folder),
      patience_(context.loop),
      stall_(context.loop) {
  patience_.set(kGreetingTime, [this] { end("no greeting came in time"); });
  channel_->start({.on_message = [this](Message&& message) { handle(std::move(message)); },
                   .on_lost = [this](const std::string& reason) { end(reason); }});
}

Session::~Session() {
  channel_->close();
  context_.scheduler.cancel(this);
}

void Session::handle(Message&& message) {
  if (phase_ == Phase::kLeaving) return;
  try {
    dispatch(std::move(message));
  } catch (const Error& error) {
    refuse(error.what());
  }
}

void Session::dispatch(Message&& message) {
  const auto* hello = std::get_if<Hello>(&message);
  verify((hello != nullptr) == (phase_ == Phase::kGreeting), "a connection has one Hello, at its start");
  if (hello != nullptr) return greet(*hello);
  if (auto* request = std::get_if<Submit>(&message)) return submit(std::move(*request));
  if (const auto* chunk = std::get_if<FileChunk>(&message)) return uploads_.append(*chunk);
  if (const auto* close = std::get_if<FileClose>(&message)) return uploads_.close(close->file);
  const auto* open = std::get_if<FileOpen>(&message);
  verify(open != nullptr, "the client sent a message that only a daemon sends");
  uploads_.open(*open, open->attached ? channel_->take_file() : Descriptor());
}

void Session::greet(const Hello& hello) {
  const Welcome welcome{.device = context_.device, .workers = static_cast<uint32_t>(context_.scheduler.worker_count())};
  channel_->send(welcome);
  if (hello.protocol != welcome.protocol) return refuse(describe_version_conflict(hello, welcome));
  phase_ = Phase::kServing;
  patience_.cancel();
}

void Session::submit(Submit&& request) {
  auto job = std::make_unique<Job>();
  job->owner = this;
  job->id = request.job;
  job->contents.assign(request.contents.begin(), request.contents.end());
  job->bytes = job->contents.size();
  job->request = std::move(request);
  job->request.contents = job->contents;
  job->request.resume = {};

  std::string failure;
  const auto attach = [&](uint32_t id) {
    const Uploads::File& file = uploads_.get(id);
    job->files.push_back(file.descriptor);
    job->bytes += file.size;
    if (failure.empty()) failure = file.failure;
  };
  for (const DataReference& data : job->request.data) attach(data.file);
  if (job->request.file != 0) attach(job->request.file);

  ++open_jobs_;
  held_bytes_ += job->contents.size();
  if (!failure.empty()) return job_ended(*job, {Status::kError, failure});
  context_.scheduler.submit(std::move(job));
  throttle();
}

void Session::case_ended(const Job& job, CaseResult&& result) {
  if (channel_->backlog() <= kMostUnreadBytes) return channel_->send(CaseEnd{job.id, std::move(result)});
  channel_->close();
  patience_.set({}, [this] { end("the client does not read its results"); });
}

void Session::traced(const Job& job, Bytes data, bool cut) {
  channel_->send(TraceChunk{job.id, data, cut});
  if (!is_congested()) return;
  stall_.set(kStallTime, [this] {
    if (is_congested()) end("the client does not read its traces");
  });
}

bool Session::is_congested() const { return channel_->backlog() > kCongestedBytes; }

void Session::job_ended(const Job& job, const Verdict& verdict) {
  const uint32_t cases = job.request.resume.reported;
  channel_->send(JobEnd{job.id, verdict, cases, job.request.plan.threads, job.hardware, job.request.plan.engine});
  if (context_.log) {
    context_.log(fmt::format("{}: {}: {}, cases: {}", peer_, job.request.name,
                             name_of(std::max(job.worst, verdict.status)), cases));
  }
  --open_jobs_;
  held_bytes_ -= job.contents.size();
  throttle();
}

void Session::throttle() { channel_->set_paused(open_jobs_ >= kMostOpenJobs || held_bytes_ >= kMostHeldBytes); }

// The connection stays open for a moment, as closing it on unread input could discard the reason.
void Session::refuse(const std::string& reason) {
  phase_ = Phase::kLeaving;
  context_.scheduler.cancel(this);
  if (context_.log) context_.log(fmt::format("{}: refused: {}", peer_, reason));
  channel_->send(Refusal{reason});
  patience_.set(kLeavingTime, [this] { end("refused"); });
}

void Session::end(const std::string& reason) {
  const bool orderly = phase_ == Phase::kLeaving || (phase_ == Phase::kServing && open_jobs_ == 0);
  if (context_.log && !orderly) context_.log(fmt::format("{}: dropped: {}", peer_, reason));
  const Callback on_end = on_end_;
  on_end();
}

}  // namespace bpte
