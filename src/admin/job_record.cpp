#include "admin/job_record.h"

#include <fmt/core.h>

#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/base64.h"

namespace safegate::admin {
namespace {

Json stored_scope(const engine::AccessScope& scope) { return scope.components ? Json(*scope.components) : Json(); }

// A record of 0.1.0 has no list of senders.
engine::AccessScope scope_from(const Json& record, const std::string& key) {
  using Names = std::vector<std::string>;
  if (record.at(key).is_null()) return {};
  return {record.at(key).get<Names>(), record.value(key + "_senders", Names())};
}

Json stored_time(WallTime time) { return time.time_since_epoch().count(); }
WallTime time_from(const Json& stored) { return WallTime(Duration(stored.get<int64_t>())); }

// A job's record outlasts the messages that it has deleted, so it keeps none of the content by which it found them.
Json stored_filter(const std::string& written) {
  Json filter = Json::parse(written);
  for (const char* name : {"text", "property"}) {
    if (filter.contains(name)) filter[name] = "...";
  }
  return filter;
}

std::string stored_entries(std::span<const JobEntry> entries) {
  return encode_base64(std::string_view(reinterpret_cast<const char*>(entries.data()), entries.size_bytes()));
}

std::vector<JobEntry> entries_from(const std::string& stored) {
  const std::string bytes = decode_base64(stored).value_or("");
  std::vector<JobEntry> entries(bytes.size() / sizeof(JobEntry));
  if (!entries.empty()) std::memcpy(entries.data(), bytes.data(), entries.size() * sizeof(JobEntry));
  return entries;
}

}  // namespace

std::string job_id(uint64_t number) { return fmt::format("job-{:016x}", number); }

uint64_t job_number(std::string_view id) {
  uint64_t number = 0;
  std::from_chars(id.data() + (id.find('-') + 1), id.data() + id.size(), number, 16);
  return job_id(number) == id ? number : 0;
}

Json job_record(const StoredJob& job, bool is_sealed) {
  const JobProgress& progress = job.progress;
  return {{"number", progress.number},
          {"action", progress.action},
          {"user", progress.user},
          {"filter", is_sealed && !progress.ended ? Json::parse(progress.filter) : stored_filter(progress.filter)},
          {"to", progress.to},
          {"sends", progress.sends},
          {"as_of", stored_time(progress.as_of)},
          {"started", stored_time(progress.started)},
          {"ended", progress.ended ? stored_time(*progress.ended) : Json()},
          {"counting", progress.is_counting},
          {"cancelled", progress.cancelled},
          {"failed", progress.failed},
          {"last_error", progress.last_error},
          {"messages", progress.messages},
          {"waiting", progress.waiting.places},
          {"waiting_flows", progress.waiting.flows},
          {"readable", stored_scope(job.actor.readable)},
          {"modifiable", stored_scope(job.actor.modifiable)},
          {"readable_senders", job.actor.readable.senders},
          {"modifiable_senders", job.actor.modifiable.senders},
          {"slice", stored_entries(job.slice)},
          {"list", job.list},
          {"earlier", job.earlier},
          {"revision", job.revision}};
}

// A record of 0.1.0 lacks the members that have defaults here.
StoredJob job_from_record(const Json& record) {
  StoredJob job{{.number = record.at("number"),
                 .action = record.at("action"),
                 .user = record.at("user"),
                 .filter = record.at("filter").dump(),
                 .to = record.at("to"),
                 .sends = record.at("sends"),
                 .as_of = time_from(record.at("as_of")),
                 .started = time_from(record.at("started")),
                 .is_counting = record.at("counting"),
                 .cancelled = record.at("cancelled"),
                 .failed = record.at("failed"),
                 .last_error = record.at("last_error")}};
  JobProgress& progress = job.progress;
  if (!record.at("ended").is_null()) progress.ended = time_from(record.at("ended"));
  for (size_t result = 0; result < kJobResults; ++result) progress.messages[result] = record.at("messages").at(result);
  record.at("waiting").get_to(progress.waiting.places);
  record.value("waiting_flows", Json::array()).get_to(progress.waiting.flows);
  job.actor = {progress.user, progress.number, scope_from(record, "readable"), scope_from(record, "modifiable")};
  job.slice = entries_from(record.value("slice", ""));
  job.list = record.value("list", job.list);
  job.earlier = record.value("earlier", job.earlier);
  job.revision = record.value("revision", job.revision);
  return job;
}

}  // namespace safegate::admin
