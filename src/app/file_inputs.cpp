#include "app/file_inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/durable_file.h"
#include "base/units.h"
#include "files/names.h"
#include "files/settings.h"
#include "inputs/tcp_settings.h"

namespace safegate::app {
namespace {

using files::PollSettings;
using PolledInputs = std::map<std::string, std::shared_ptr<const PollSettings>>;

// Returns one text for all the spellings of one of the input's folders.
std::string folder_identity(const PollSettings& input, const std::string& path) {
  if (!input.server) return canonical_folder(path);
  const outputs::RemoteServer& remote = input.server->remote;
  return remote.user + "@" + remote.address() + std::filesystem::path("/" + path).lexically_normal().string();
}

bool share_a_pattern(const PollSettings& a, const PollSettings& b) {
  const auto covers = [](const PollSettings& wide, const PollSettings& narrow) {
    return std::ranges::any_of(narrow.patterns,
                               [&](const std::string& each) { return files::matches_any(wide.patterns, each); });
  };
  return covers(a, b) || covers(b, a);
}

// Reports whether files would come back to the input, through the `done` of any number of inputs.
bool done_leads_back(const PollSettings& input, const PolledInputs& all) {
  const PollSettings* at = &input;
  for (size_t step = 0; step < all.size() && at->done; ++step) {
    const std::string done = folder_identity(*at, *at->done);
    if (done == folder_identity(input, input.path)) return true;
    const auto next = std::ranges::find_if(all, [&](const auto& each) {
      return folder_identity(*each.second, each.second->path) == done && share_a_pattern(input, *each.second);
    });
    if (next == all.end()) return false;
    at = next->second.get();
  }
  return false;
}

void check_own_files(const config::Value& path, const PollSettings& input, const std::string& data,
                     const std::optional<std::string>& config_file) {
  const std::string folder = canonical_folder(input.path);
  if (folder.starts_with(canonical_folder(data)))
    path.report_error("the input would take the gateway's own files from the data folder; choose another folder");
  if (!config_file) return;
  const std::filesystem::path file(*config_file);
  if (folder == canonical_folder(std::filesystem::path(file).replace_filename(".")) &&
      files::matches_any(input.patterns, file.filename())) {
    path.report_error("the input would take this configuration file; choose another folder, or set `pattern`");
  }
}

// A missing folder is no mistake, since it may be mounted later.
void check_folder_exists(const config::Value& path, const PollSettings& input) {
  std::error_code ignored;
  if (std::filesystem::status(input.path, ignored).type() != std::filesystem::file_type::not_found) return;
  if (input.path.find_first_of("*?") != std::string::npos) {
    path.report_error(R"(it must name a folder; choose among its files with `pattern`, as in pattern = "*.hl7")");
  } else {
    path.warn(fmt::format("the folder {} does not exist, and the input takes nothing until it does", input.path));
  }
}

// An input waits for room, so a message that could never fit would hold up all later files.
void check_room_for_a_message(const config::Value& value, const PollSettings& input,
                              const Configuration& configuration) {
  const uint64_t largest = input.max_size.value_or(configuration.ingress.server.max_body);
  const std::optional<uint64_t> storage = configuration.storage.max_size;
  if (!storage || largest <= *storage / 2) return;
  value.report_error(
      fmt::format("a message of {} might never fit in storage.max_size; set this input's max_size to {} or less",
                  format_size(largest), format_size(*storage / 2)));
}

}  // namespace

void check_file_inputs(const config::Table& inputs, const Configuration& configuration,
                       const std::optional<std::string>& config_file) {
  PolledInputs earlier;
  for (const auto& [name, value] : inputs.entries()) {
    const config::Component* component = configuration.graph->find(name);
    if (component == nullptr) continue;
    const std::shared_ptr<const PollSettings> input = PollSettings::of(*component);
    if (!input) continue;
    check_room_for_a_message(value, *input, configuration);
    if (input->server ? input->server->remote.host.empty() : input->path.empty()) continue;
    const config::Value place = value.table()[input->server ? "url" : "path"];
    if (!input->server) {
      check_folder_exists(place, *input);
      check_own_files(place, *input, configuration.data, config_file);
    }
    for (const auto& [other_name, other] : earlier) {
      if (folder_identity(*other, other->path) != folder_identity(*input, input->path) ||
          !share_a_pattern(*input, *other)) {
        continue;
      }
      place.report_error(fmt::format(
          "input {} takes the same files, and each would go to only one of the two; give each its own `pattern`",
          other_name));
    }
    earlier[name] = input;
    if (done_leads_back(*input, earlier))
      value.table()["done"].report_error("files would come back from there, again and again; choose another folder");
  }
}

}  // namespace safegate::app
