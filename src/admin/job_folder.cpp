#include "admin/job_folder.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "admin/api_response.h"
#include "base/base64.h"
#include "base/durable_file.h"
#include "base/log.h"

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

StoredJob job_from(const Json& record, const Sealing& sealing) {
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
                 .last_error = record.at("last_error")},
                sealing.unseal(decode_base64(record.at("order").get<std::string>()).value_or("")).value_or("")};
  JobProgress& progress = job.progress;
  if (!record.at("ended").is_null()) progress.ended = time_from(record.at("ended"));
  for (size_t result = 0; result < kJobResults; ++result) progress.messages[result] = record.at("messages").at(result);
  record.at("waiting").get_to(progress.waiting.places);
  record.value("waiting_flows", Json::array()).get_to(progress.waiting.flows);
  job.actor = {progress.user, progress.number, scope_from(record, "readable"), scope_from(record, "modifiable")};
  return job;
}

}  // namespace

std::string job_id(uint64_t number) { return fmt::format("job-{:016x}", number); }

std::string JobFolder::record_path(uint64_t number) const { return fmt::format("{}/{}.json", folder_, job_id(number)); }
std::string JobFolder::list_path(uint64_t number) const { return fmt::format("{}/{}.list", folder_, job_id(number)); }

std::vector<StoredJob> JobFolder::load() const {
  std::vector<StoredJob> jobs;
  std::error_code no_folder;
  for (const auto& file : std::filesystem::directory_iterator(folder_, no_folder)) {
    if (file.path().extension() != ".json") continue;
    try {
      jobs.push_back(job_from(Json::parse(std::ifstream(file.path())), sealing_));
    } catch (const Json::exception&) {
      log::error("admin: {} cannot be read, so that job does not go on", file.path().string());
    }
  }
  std::ranges::sort(jobs, {}, [](const StoredJob& job) { return job.progress.started; });
  return jobs;
}

Status JobFolder::save(const StoredJob& job) const {
  if (::mkdir(folder_.c_str(), 0700) == 0) {
    if (Status synced = sync_folder(folder_ + "/.."); !synced) return synced;
  }
  const JobProgress& progress = job.progress;
  const Json record = {{"number", progress.number},
                       {"action", progress.action},
                       {"user", progress.user},
                       {"filter", stored_filter(progress.filter)},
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
                       {"order", job.spec.empty() ? "" : encode_base64(sealing_.seal(job.spec))}};
  return write_durably(record_path(progress.number), json_response(record).body);
}

void JobFolder::erase_list(uint64_t number) const { ::unlink(list_path(number).c_str()); }

void JobFolder::erase(uint64_t number) const {
  erase_list(number);
  ::unlink(record_path(number).c_str());
}

}  // namespace safegate::admin
