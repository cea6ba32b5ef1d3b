#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace safegate::admin {

// A set of rights. Where a call needs one, any of them will do.
using Rights = uint8_t;
inline constexpr Rights kReadMessages = 1, kModifyMessages = 2, kControl = 4, kReadState = 8, kModifyState = 16;
// By bit.
inline constexpr std::array<std::string_view, 5> kRightNames = {"read_messages", "modify_messages", "control",
                                                                "read_state", "modify_state"};
// What a call may need besides.
inline constexpr Rights kSuperuserOnly = 0, kAnyUser = 128;

inline constexpr std::string_view kSuperuserName = "superuser";

// Who makes a call.
struct User {
  bool may(Rights needed, std::string_view locker) const {
    const auto found = rights.find(locker);
    return is_superuser || (found != rights.end() && (found->second & needed) != 0);
  }

  std::string name;
  bool is_superuser = false;
  // By the locker's name.
  std::map<std::string, Rights, std::less<>> rights;
};

}  // namespace safegate::admin
