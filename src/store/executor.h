#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>

#include "store/error.h"

// How a committer has slow work done for it. Only the committer may call.
namespace safegate::store {

// Runs a task on another thread, and wakes the committer when it has ended. A test may run it at once instead.
using Executor = std::function<void(std::function<void()>)>;

// A task's value, or the code of the lack of room that ended it. That error is thrown anew on the committer, since
// ThreadSanitizer cannot see the count of references by which threads would share the exception.
template <typename T>
struct TaskResult {
  T take() && {
    if (lack_of_room != 0) throw StoreError(lack_of_room);
    return std::move(value);
  }

  T value{};
  int lack_of_room = 0;
};

template <typename Work>
auto run_on(const Executor& executor, Work work) {
  using Ended = TaskResult<decltype(work())>;
  auto task = std::make_shared<std::packaged_task<Ended()>>([work = std::move(work)]() mutable {
    try {
      return Ended{work()};
    } catch (const StoreError& error) {
      if (!error.is_lack_of_room()) throw;
      return Ended{.lack_of_room = error.code()};
    }
  });
  auto result = task->get_future();
  executor([task] { (*task)(); });
  return result;
}

template <typename T>
bool has_ended(const std::future<T>& task) {
  return task.valid() && task.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace safegate::store
