#include "host/client.h"

#include <algorithm>

namespace bpte {
namespace {

Verdict after_first_failure() { return {Status::kSkipped, "not finished: the run stopped at its first failure"}; }

}  // namespace

Client::Client(EventLoop& loop, const std::vector<Task>& tasks, bool fail_fast,
               std::function<void(const RunReport&)> on_progress, std::vector<TraceConsumer*> consumers)
    : loop_(loop),
      tasks_(tasks),
      fail_fast_(fail_fast),
      on_progress_(std::move(on_progress)),
      traces_(tasks, std::move(consumers)),
      unfinished_(tasks.size()) {
  report_.bundles.reserve(tasks.size());
  for (const Task& task : tasks) report_.bundles.push_back({task.path, task.settings_path, task.plan.engine});
}

void Client::add_device(std::shared_ptr<Channel> channel, const std::string& address) {
  const DeviceLink::Events events{
      .on_case = [this](size_t task, CaseResult&& result) { add_case(task, std::move(result)); },
      .on_end =
          [this](const JobEnd& end, bool whole) {
            BundleReport& bundle = report_.bundles[end.job];
            bundle.threads = end.threads;
            if (!end.engine.empty()) bundle.engine = end.engine;
            end_task(end.job, end.verdict, whole);
          },
      .on_trace = [this](size_t task, const TraceChunk& chunk) { traces_.take(task, chunk); },
      .on_room = [this] { submit_tasks(); },
      .on_lost = [this](const std::string& problem) { lose_device(problem); }};
  links_.push_back(std::make_unique<DeviceLink>(loop_, std::move(channel), address, events));
}

void Client::abort(const std::string& problem) {
  if (stopped_) return;
  report_.problems.push_back(problem);
  stop({Status::kError, "not finished: " + problem});
}

void Client::lose_device(const std::string& problem) {
  // The others carry on only once the run is under way: a device that was never there is a mistake to fix first.
  if (next_task_ == 0 || std::ranges::all_of(links_, &DeviceLink::is_lost)) return abort(problem);
  if (!stopped_) report_.problems.push_back(problem);
}

void Client::stop(const Verdict& for_the_rest) {
  stopped_ = for_the_rest;
  loop_.stop();
}

RunReport Client::run() {
  if (!stopped_ && unfinished_ > 0) {
    on_progress_(report_);
    loop_.run();
  }
  links_.clear();
  const Verdict rest = stopped_.value_or(Verdict{Status::kError, "not finished"});
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (report_.bundles[i].concluded) continue;
    conclude(report_.bundles[i], tasks_[i], tasks_[i].settled.value_or(rest), tasks_[i].settled.has_value());
    traces_.end(i, report_);
  }
  return std::move(report_);
}

void Client::submit_tasks() {
  if (std::ranges::any_of(links_, &DeviceLink::is_connecting)) return;
  for (size_t refusals = 0; !stopped_ && next_task_ < tasks_.size() && refusals < links_.size();) {
    const Task& task = tasks_[next_task_];
    if (task.settled) {
      end_task(next_task_++, *task.settled, true);
      continue;
    }
    // Towards the end each of several devices holds less, so that they finish together.
    const size_t share = links_.size() > 1 ? (tasks_.size() - next_task_) / (2 * links_.size()) : tasks_.size();
    DeviceLink& link = *links_[next_link_++ % links_.size()];
    if (!link.has_room(task, share)) {
      ++refusals;
      continue;
    }
    refusals = 0;
    report_.bundles[next_task_].device = link.device();
    link.submit(next_task_++, task, tasks_.size() <= links_.size());
  }
}

void Client::add_case(size_t task, CaseResult&& result) {
  if (stopped_) return;
  const CaseReport& added = report_.bundles[task].cases.emplace_back(annotate(std::move(result), tasks_[task]));
  if (fail_fast_ && added.fails_run()) stop(after_first_failure());
  on_progress_(report_);
}

void Client::end_task(size_t task, const Verdict& verdict, bool whole) {
  if (stopped_) return;
  conclude(report_.bundles[task], tasks_[task], verdict, whole);
  traces_.end(task, report_);
  if (--unfinished_ == 0 || (fail_fast_ && report_.bundles[task].fails_run)) stop(after_first_failure());
  on_progress_(report_);
}

}  // namespace bpte
