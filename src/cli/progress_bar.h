#pragma once

#include <cstdint>
#include <string>

#include "base/time.h"

namespace safegate::cli {

// One line on standard error, if that is a terminal. It is wiped at the end.
class ProgressBar {
 public:
  enum class Unit { messages, bytes };

  ProgressBar(std::string label, Unit unit);
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  bool is_shown() const { return at_terminal_; }
  // A total of zero is one that is not known. Call it as often as you like.
  void show(uint64_t done, uint64_t total);
  // Before anything else is printed.
  void wipe();

 private:
  std::string label_;
  Unit unit_;
  bool at_terminal_;
  size_t frames_ = 0;
  Instant next_frame_;
};

}  // namespace safegate::cli
