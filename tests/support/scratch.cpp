#include "support/scratch.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/wait.h"

namespace safegate::test {

Scratch::Scratch() : path_(std::filesystem::temp_directory_path() / "safegate-test-XXXXXX") {
  require_call(::mkdtemp(path_.data()) != nullptr, "mkdtemp");
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, std::string_view content) const {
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

unsigned file_mode(const std::string& path) {
  return static_cast<unsigned>(std::filesystem::status(path).permissions());
}

}  // namespace safegate::test
