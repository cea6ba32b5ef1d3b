#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/graph.h"
#include "engine/store.h"

namespace safegate::engine {

// Whether a rule's `if` holds. Its script is not asked.
bool meets_conditions(const config::Rule& rule, const Copy& copy, const state::LockerScope& state);

// The routing primitives that decisions are built from. Each changes a copy of one mutation, and may add children to
// that mutation. It is a short-lived local of any thread, and its arguments must outlive it.
class Router {
 public:
  Router(const config::Graph& graph, Mutation& mutation, ClockReading now)
      : graph_(graph), mutation_(mutation), now_(now) {}

  // Sends the copy along a connector of the component that it is at. If it gets stuck in the Error Queue on the way,
  // reprocessing starts over at `stage`.
  void follow(Copy& copy, const config::Connector& connector, Stage stage);
  // Completes follow() once it is known which rule holds. The rule is null if none does.
  void take(Copy& copy, const config::Rule* rule);
  // Routes the copy from an input, or along the onward connector, if there is one, of an output that has sent it.
  void go_onward(Copy& copy, const config::Component& from);
  void hand_to_inputs(Copy& copy, std::vector<std::string> inputs);
  // Queues a copy for each recipient at the output. Without any, the copy is finished.
  void fan_out(Copy& copy, const config::Component& output, std::span<const Recipient> recipients);
  void address(Copy& copy, const config::Component& output, const Recipient& recipient);
  // Queues the copy at an output, with fresh retries.
  void enter(Copy& copy, const config::Component& output);

  // Records a failure at the component that the copy is at, in place of any earlier one's properties.
  void fail(Copy& copy, Cause cause, std::string detail, Properties details = {});
  void fail_into_error_queue(Copy& copy, Cause cause, std::string detail);
  void fail_for_too_many_copies(Copy& copy);
  void put_in_error_queue(Copy& copy);
  void end(Copy& copy, CopyState state);

  // Makes a child at the component where `parent` is, without its events and marks.
  Copy& spawn(const Copy& parent, std::string_view more_suffix);
  // Makes one part of a fan-out or a split, numbered from 1. It stays in the Failed Queues that `parent` is in.
  Copy& spawn_part(const Copy& parent, size_t number);
  // Ends the parent as continued. Call it once all its parts are made.
  static void leave_to_parts(Copy& parent);
  // Makes a child that takes over from `parent`, and ends `parent`.
  Copy& replace(Copy& parent);
  static void set_content(Copy& child, std::shared_ptr<const Content> content);

  Event& note(Copy& copy, EventType type, std::string detail = {}) const;
  // Moves the copy from Failed Queues to Failed Archives, once the output that it is at has finished with it.
  static void archive_marks(Copy& copy);

 private:
  template <typename Mover>
  void branch(Copy& copy, const std::vector<std::string>& names, const Mover& move);
  void arrive(Copy& copy, const std::string& name);

  const config::Graph& graph_;
  Mutation& mutation_;
  ClockReading now_;
};

}  // namespace safegate::engine
