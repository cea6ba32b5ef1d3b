#include "support/scratch_folder.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/wait.h"

namespace safegate::test {

ScratchFolder::ScratchFolder(const std::string& parent)
    : path_((parent.empty() ? std::filesystem::temp_directory_path().string() : parent) + "/safegate-test-XXXXXX") {
  require_call(::mkdtemp(path_.data()) != nullptr, "mkdtemp");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& name, std::string_view content) const {
  write_file(path(name), content);
  return path(name);
}

std::string read_file(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

void write_file(const std::string& path, std::string_view content) {
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  std::ofstream file(path, std::ios::binary);
  file << content << std::flush;
  require(file.good(), "cannot write " + path);
}

bool file_exists(const std::string& path) { return std::filesystem::exists(path); }

std::map<std::string, std::string> read_files(const std::string& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files[entry.path()] = read_file(entry.path());
  }
  return files;
}

bool any_file_has(const std::string& folder, std::string_view text) {
  return std::ranges::any_of(read_files(folder),
                             [&](const auto& file) { return file.second.find(text) != std::string::npos; });
}

void damage_text(const std::string& folder, std::string_view text) {
  require(any_file_has(folder, text), "no file holds " + std::string(text));
  for (auto& [path, bytes] : read_files(folder)) {
    if (bytes.find(text) == std::string::npos) continue;
    for (size_t at = 0; (at = bytes.find(text, at)) != std::string::npos;) bytes[at] ^= 1;
    write_file(path, bytes);
  }
}

unsigned file_mode(const std::string& path) {
  return static_cast<unsigned>(std::filesystem::status(path).permissions());
}

}  // namespace safegate::test
