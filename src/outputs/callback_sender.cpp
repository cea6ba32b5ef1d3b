#include "outputs/callback_sender.h"

#include <pthread.h>

#include <system_error>

namespace safegate::outputs {

CallbackSender::CallbackSender(net::Loop& shard, const http::ClientSettings& settings, size_t ring_size)
    : client_(loop_, settings), requests_(shard, loop_, ring_size), results_(loop_, shard, ring_size) {
  shard.each_turn([this] { return report_results(); });
  loop_.each_turn([this] { return send_requests(); });
}

CallbackSender::~CallbackSender() {
  if (!thread_.joinable()) return;
  loop_.stop();
  thread_.join();
}

Status CallbackSender::start() {
  if (thread_.joinable()) return Ok{};
  try {
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "callbacks");
      loop_.run();
    });
  } catch (const std::system_error& error) {
    return Error{"The thread that sends callbacks cannot start: " + error.code().message()};
  }
  return Ok{};
}

void CallbackSender::send(http::ClientRequest request, http::Completion& completion) {
  SAFEGATE_CHECK(thread_.joinable());
  Job& job = jobs_.emplace_front();
  job.sender = this;
  job.place = jobs_.begin();
  job.completion = &completion;
  request.method = job.method.assign(request.method);
  request.target = job.target.assign(request.target);
  request.headers = job.headers.assign(request.headers);
  job.request = std::move(request);
  requests_.put(&job);
}

bool CallbackSender::send_requests() {
  for (Job* job = nullptr; requests_.take(job);) client_.send(std::move(job->request), *job);
  return false;
}

void CallbackSender::Job::done(http::Outcome&& outcome) {
  result.emplace(std::move(outcome));
  sender->results_.put(this);
}

// A result leaves work for hooks that may have had their turn already, so the loop is told not to sleep.
bool CallbackSender::report_results() {
  bool any = false;
  for (Job* job = nullptr; results_.take(job); any = true) {
    job->completion->done(std::move(*job->result));
    jobs_.erase(job->place);
  }
  return any;
}

}  // namespace safegate::outputs
