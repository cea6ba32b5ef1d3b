#pragma once

#include <optional>
#include <string>
#include <vector>

#include "files/source.h"
#include "message/split.h"

namespace safegate::files {

struct ClaimedFile {
  // The name that the file came with.
  std::string name;
  FileState state;
  // How many parts the file has, which is known before the first is stored, and how many are stored.
  uint64_t parts = 0;
  uint64_t stored = 0;
  bool is_stored = false;
};

// Some files that an input has made its own by renaming them, and how far it has come with each. The claim is stored
// before the files are renamed, and again in each commit of their messages. So after a crash the names in the folder
// and the claim together tell what is left to do, and a new file of the same name is never mistaken for an old one. It
// is a plain value that any thread may use.
struct Claim {
  static std::optional<Claim> decode(const std::string& bytes);
  std::string encode() const;

  std::string token;
  std::string input;
  std::string location;
  // A file's parts must stay the same while they are stored, whatever the configuration becomes.
  Split split = Split::none;
  uint64_t max_size = 0;
  std::vector<ClaimedFile> files;

  // The claim's document as it was last read or written, or empty text if there is none. It is not encoded.
  std::string as_stored;
};

}  // namespace safegate::files
