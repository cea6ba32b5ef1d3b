#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "base/units.h"

// Makes message bodies that identify themselves, and checks them when they arrive.
namespace safegate::bench {

// The first bytes of each body, which identify the message. The stamp is in the body because a route passes on the body
// but not the sender's headers, and it holds the time so that the tracker need not.
struct MessageStamp {
  static constexpr size_t kSize = 40;

  // Parses the start of the text. Returns nothing if that is no stamp, or a damaged one.
  static std::optional<MessageStamp> read(std::string_view text);
  void append_to(std::string& text) const;

  uint32_t run = 0;
  uint64_t number = 0;
  Duration sent{};  // Measured from the start of the run.
};

struct SizeMix {
  struct Share {
    uint64_t size;
    uint64_t weight;
  };
  static constexpr uint64_t kLargest = 64 * kMiB;

  // Parses one size such as 1KiB, or sizes with weights such as 300B:90,64KiB:9,1MiB:1.
  static Result<SizeMix> parse(std::string_view text);
  std::string text() const;
  uint64_t largest() const;

  std::vector<Share> shares{{kKiB, 1}};
};

// Derives each body from its stamp, so an arrival can be checked byte for byte though nothing was kept. A TrafficState
// owns it.
class BodyGenerator {
 public:
  // A JSON body is an object whose first member is the stamp. It always has the largest size of the mix.
  enum class Format { letters, json };
  explicit BodyGenerator(SizeMix sizes, Format format = Format::letters);

  void write(const MessageStamp& stamp, std::string& body) const;
  // Returns nothing if the body does not start as this generator's bodies do.
  std::optional<MessageStamp> stamp_of(std::string_view body) const;
  bool intact(const MessageStamp& stamp, std::string_view body) const;

 private:
  std::string_view filler(uint64_t number) const;

  SizeMix sizes_;
  uint64_t total_weight_ = 0;
  std::string letters_;
  std::string_view before_stamp_;
  std::vector<std::string> json_fillers_;
};

}  // namespace safegate::bench
