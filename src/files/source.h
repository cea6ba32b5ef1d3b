#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// The folder that an input polls, on this machine or on a server.
namespace safegate::files {

// What a listing says of a file. A file whose state stays the same is taken not to have changed.
struct FileState {
  bool operator==(const FileState&) const = default;

  uint64_t size = 0;
  // In nanoseconds since 1970, by the clock of whoever wrote the file. It is never compared with the gateway's clock.
  int64_t modified = 0;
};

struct ListedFile {
  std::string name;
  FileState state;
};

struct Listing {
  // Only regular files are listed.
  std::vector<ListedFile> files;
  // Why some entries are missing from `files`, or empty text.
  std::string complaint;
};

struct SourceError {
  // A sentence, which does not name the file. Empty text ends the round without a failure, and another soon follows.
  std::string message;
  // The source works, but will not do this with this file.
  bool is_refusal = false;
};
using SourceStatus = Result<Ok, SourceError>;

// A Poller owns it, and only that poller's thread may call it. Every call may block. A round of calls begins with
// list(), and a name is that of a file in the polled folder.
class Source {
 public:
  using NameFilter = std::function<bool(const std::string&)>;
  // Returns false to end the reading early, which is no error.
  using ChunkSink = std::function<bool(std::string_view)>;
  enum class Folder : uint8_t { polled, done };

  virtual ~Source() = default;

  virtual Result<Listing, SourceError> list(const NameFilter& wants) = 0;
  virtual Result<bool, SourceError> has_changed(const std::string& name, FileState state) = 0;
  virtual SourceStatus read(const std::string& name, const ChunkSink& sink) = 0;
  // The new name must be one that no other file can have.
  virtual SourceStatus rename(const std::string& name, const std::string& new_name) = 0;
  // Moves the file to the first of the two names that no file has. No other file can have the second.
  virtual SourceStatus move(const std::string& name, Folder folder, const std::string& wanted,
                            const std::string& unique) = 0;
  virtual SourceStatus remove(const std::string& name) = 0;
  // Makes the changes of names so far survive a power cut, where the source can.
  virtual SourceStatus sync() = 0;
  // Each call to a remote source costs a round trip.
  virtual bool is_remote() const = 0;
};

}  // namespace safegate::files
