#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/result.h"

namespace safegate::admin {

// A file to which whole lines are appended. The AuditTrail owns it. Its calls wait for the disk. One thread at a time
// may append, while any thread may sync.
class AuditFile {
 public:
  // Makes the file with mode 0600 if it is missing.
  static Result<std::shared_ptr<AuditFile>> open(const std::string& path);

  // Adds all of the lines, or none of them.
  Status append(std::string_view lines);
  Status sync() const;

  const std::string& path() const { return path_; }
  // Reports whether the file has lost its last name, so that nobody could read what is appended.
  bool is_deleted() const;

 private:
  Status write_all(std::string_view bytes);

  std::string path_;
  Descriptor file_;
  // A power cut, or a file that cannot be truncated, has left a part of a line at the end.
  bool lacks_line_end_ = false;
};

}  // namespace safegate::admin
