#pragma once

#include <map>
#include <string>
#include <string_view>

namespace safegate::test {

// A temporary folder, which is removed with all that it holds when its owner destroys it. Any thread may call.
class ScratchFolder {
 public:
  // By default it is made in the system's folder for temporary files.
  explicit ScratchFolder(const std::string& parent);
  ScratchFolder() : ScratchFolder("") {}
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  std::string path(const std::string& name) const { return path_ + "/" + name; }

  // Returns the file's path. Missing folders on the way are made.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::string path_;
};

// Returns an empty string if there is no such file.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view content);
bool file_exists(const std::string& path);

// Returns the content of each file under a folder, by its path. A file that goes meanwhile is empty.
std::map<std::string, std::string> read_files(const std::string& folder);
bool any_file_has(const std::string& folder, std::string_view text);
// Flips a bit of each copy of the text in the files under a folder. There must be one.
void damage_text(const std::string& folder, std::string_view text);

// Returns the permission bits, such as 0600.
unsigned file_mode(const std::string& path);

}  // namespace safegate::test
