#pragma once

#include <string_view>
#include <unordered_map>

#include "base/text.h"
#include "engine/store.h"

namespace safegate::engine {

// A lane's name as views of a LaneName or of a copy, so that a lookup copies no text. Any thread may use it.
struct LaneKey {
  LaneKey(const LaneName& name) : LaneKey(name.component, name.destination, name.owner) {}
  LaneKey(const Copy& copy) : LaneKey(copy.component, copy.destination, copy.owner) {}
  LaneKey(std::string_view output, std::string_view origin, const Owner& owner)
      : component(output), destination(origin), sender(owner.sender), flow(owner.flow) {}

  bool operator==(const LaneKey&) const = default;

  struct Hash {
    size_t operator()(const LaneKey& key) const {
      size_t hash = 0;
      for (const std::string_view part : {key.component, key.destination, key.sender, key.flow}) {
        hash = hash * 31 + (part.empty() ? 0 : TextHash()(part));
      }
      return hash;
    }
  };

  std::string_view component, destination, sender, flow;
};

// Finds objects that each hold a LaneName. An entry's key must view the name in its object.
template <typename T>
using LaneMap = std::unordered_map<LaneKey, T*, LaneKey::Hash>;

}  // namespace safegate::engine
