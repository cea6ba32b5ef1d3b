#pragma once

namespace safegate {

[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace safegate

// An invariant of our own, checked in release builds too. Never use it on what a peer or a file supplied.
#define SAFEGATE_CHECK(condition)                             \
  (__builtin_expect(static_cast<bool>(condition), 1) ? void() \
                                                     : ::safegate::check_failed(#condition, __FILE__, __LINE__))
