#include "bench/body_generator.h"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <random>

#include "base/text.h"

namespace safegate::bench {
namespace {

// A stamp is hexadecimal: 8 digits of run, 12 of number, 12 of time, and 8 that check those 32.
constexpr size_t kCheckedDigits = 32;
// Fillers start at different offsets, so that one message's bytes under another's stamp are detected.
constexpr uint64_t kFillerStarts = 4093;
constexpr uint64_t kJsonFillers = 61;
constexpr std::string_view kJsonBeforeStamp = R"({"id":")";
constexpr uint64_t kHeaviest = 1'000'000;

uint32_t stamp_check(const char* digits) { return static_cast<uint32_t>(XXH3_64bits(digits, kCheckedDigits)); }

std::optional<uint64_t> read_hex(std::string_view digits) {
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, value, 16).ptr != end) return std::nullopt;
  return value;
}

Result<SizeMix::Share> parse_share(std::string_view text) {
  const size_t colon = text.find(':');
  const Result<uint64_t> size = parse_size(trim(text.substr(0, colon)));
  if (!size) return size.error();
  if (*size < MessageStamp::kSize || *size > SizeMix::kLargest) {
    return Error{fmt::format("a body must be from {} bytes, which its id takes, to {}", MessageStamp::kSize,
                             format_size(SizeMix::kLargest))};
  }
  if (colon == std::string_view::npos) return SizeMix::Share{*size, 1};
  const uint64_t weight = parse_unsigned(trim(text.substr(colon + 1))).value_or(0);
  if (weight == 0 || weight > kHeaviest) {
    return Error{fmt::format("a weight must be a whole number from 1 to {}, as in 300B:9,1MiB:1", kHeaviest)};
  }
  return SizeMix::Share{*size, weight};
}

// Returns what follows the stamp in a JSON body: as many members of an order as fit, and a note that fills the rest.
std::string json_filler(uint64_t size, std::minstd_rand& random) {
  constexpr std::string_view kMembers[] = {
      R"("total":{0})",
      R"("currency":"EUR","paid":true)",
      R"("created_at":"2025-03-14T09:26:53Z","cancelled_at":null)",
      R"("customer":{{"id":"cus_{0}","name":"Zoë Martin","email":"zoe{0}@example.com","verified":true}})",
      R"("shipping":{{"street":"{0} Station Road","city":"Leeds","postcode":"LS1 4DY","country":"GB"}})",
      R"("billing":{{"street":"{0} Market Street","city":"York","postcode":"YO1 8SL","country":"GB"}})",
      R"("items":[{{"sku":"A-{0}","title":"Monitor, 27\"","quantity":1,"price":249.5}}])",
      R"("extras":[{{"sku":"B-{0}","title":"Cable","quantity":3,"price":7.99}}])",
      R"("payment":{{"id":"pay_{0}","method":"card","last4":"4242","exp_month":11,"exp_year":2030,"captured":true}})",
      R"("tax":{{"rate":0.2,"amount":{0},"included":false}})",
      R"("receipt_url":"https://shop.example.com/orders/{0}/receipt")",
      R"("tags":["web","returning","priority"],"discount":null,"attempt":1)",
      R"("metadata":{{"cart":"cart_{0}","campaign":"spring","locale":"en-GB","gift":false}})"};
  constexpr std::string_view kNote = R"(,"note":")", kEnd = R"("})";
  const uint64_t around = kJsonBeforeStamp.size() + MessageStamp::kSize + kNote.size() + kEnd.size();
  std::string text = "\"";
  for (const std::string_view format : kMembers) {
    const std::string member = "," + fmt::format(fmt::runtime(format), 10'000 + random() % 90'000);
    if (around + text.size() + member.size() <= size) text += member;
  }
  const uint64_t room = size - std::min(size, around + text.size());
  return text.append(kNote).append(room, 'x').append(kEnd);
}

}  // namespace

std::optional<MessageStamp> MessageStamp::read(std::string_view text) {
  if (text.size() < kSize) return std::nullopt;
  char check[kSize - kCheckedDigits];
  fmt::format_to(check, FMT_COMPILE("{:08x}"), stamp_check(text.data()));
  if (text.substr(kCheckedDigits, sizeof check) != std::string_view(check, sizeof check)) return std::nullopt;
  const auto run = read_hex(text.substr(0, 8)), number = read_hex(text.substr(8, 12)),
             sent = read_hex(text.substr(20, 12));
  if (!run || !number || !sent) return std::nullopt;
  return MessageStamp{static_cast<uint32_t>(*run), *number, Duration(*sent)};
}

void MessageStamp::append_to(std::string& text) const {
  constexpr uint64_t kTwelveDigits = (uint64_t{1} << 48) - 1;
  char digits[kSize];
  fmt::format_to(digits, FMT_COMPILE("{:08x}{:012x}{:012x}"), run, number & kTwelveDigits,
                 static_cast<uint64_t>(sent.count()) & kTwelveDigits);
  fmt::format_to(digits + kCheckedDigits, FMT_COMPILE("{:08x}"), stamp_check(digits));
  text.append(digits, kSize);
}

Result<SizeMix> SizeMix::parse(std::string_view text) {
  SizeMix mix;
  mix.shares.clear();
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    const Result<Share> share = parse_share(text.substr(start, end - start));
    if (!share) return share.error();
    mix.shares.push_back(*share);
    start = end + 1;
  }
  return mix;
}

std::string SizeMix::text() const {
  if (shares.size() == 1) return format_size(shares[0].size);
  std::string text;
  for (const Share& share : shares) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", format_size(share.size), share.weight);
  }
  return text;
}

uint64_t SizeMix::largest() const {
  uint64_t size = 0;
  for (const Share& share : shares) size = std::max(size, share.size);
  return size;
}

BodyGenerator::BodyGenerator(SizeMix sizes, Format format) : sizes_(std::move(sizes)) {
  std::minstd_rand random;
  if (format == Format::json) {
    before_stamp_ = kJsonBeforeStamp;
    while (json_fillers_.size() < kJsonFillers) json_fillers_.push_back(json_filler(sizes_.largest(), random));
    return;
  }
  for (const SizeMix::Share& share : sizes_.shares) total_weight_ += share.weight;
  letters_.resize(sizes_.largest() + kFillerStarts);
  for (char& letter : letters_) letter = static_cast<char>('a' + random() % 26);
}

void BodyGenerator::write(const MessageStamp& stamp, std::string& body) const {
  body = before_stamp_;
  stamp.append_to(body);
  body.append(filler(stamp.number));
}

std::optional<MessageStamp> BodyGenerator::stamp_of(std::string_view body) const {
  if (!body.starts_with(before_stamp_)) return std::nullopt;
  return MessageStamp::read(body.substr(before_stamp_.size()));
}

bool BodyGenerator::intact(const MessageStamp& stamp, std::string_view body) const {
  const size_t start = before_stamp_.size() + MessageStamp::kSize;
  return body.size() >= start && body.substr(start) == filler(stamp.number);
}

std::string_view BodyGenerator::filler(uint64_t number) const {
  if (!json_fillers_.empty()) return json_fillers_[number % kJsonFillers];
  uint64_t draw = XXH3_64bits(&number, sizeof number) % total_weight_;
  const SizeMix::Share* share = sizes_.shares.data();
  for (; draw >= share->weight; ++share) draw -= share->weight;
  return std::string_view(letters_).substr(number % kFillerStarts, share->size - MessageStamp::kSize);
}

}  // namespace safegate::bench
