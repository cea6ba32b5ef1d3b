#pragma once

#include "base/log.h"
#include "base/time.h"

namespace safegate::log {

// For warnings that a peer can cause at will: a few a minute are written. It is for one thread.
class Quota {
 public:
  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    if (const Instant time = now(); time >= renewed_at_) {
      renewed_at_ = time + 1min;
      left_ = kLinesAMinute;
    }
    if (left_ == 0) return;
    log::warn("{}{}", fmt::format(format, std::forward<Args>(args)...),
              --left_ == 0 ? " (more of these are only counted, for up to a minute)" : "");
  }

 private:
  static constexpr int kLinesAMinute = 20;

  Instant renewed_at_;
  int left_ = 0;
};

}  // namespace safegate::log
