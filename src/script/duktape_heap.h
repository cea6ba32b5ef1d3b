#pragma once

#include <csetjmp>

#include "script/arena.h"
#include "script/duktape_build.h"
#include "script/heap_budget.h"
#include "script/interpreter.h"

namespace safegate::script {

// The state of one Interpreter, which owns it; use it only on that interpreter's thread.
//
// Duktape throws by longjmp, and a run that meets a limit is left by longjmp too. So no function that calls Duktape may
// have a local with a destructor: what such functions need is kept here.
struct Interpreter::Heap {
  enum class ExitReason : uint8_t { returned, threw, out_of_time, out_of_memory };

  Heap(std::span<const Binding> all_bindings, const std::atomic<bool>& stop);

  // Runs `work` within the limits. The arena must be restored afterwards, before anything else is run.
  ExitReason guard(duk_safe_call_function work, const Limits& limits);
  [[noreturn]] void abandon(ExitReason why);
  void note_position();
  // Waits until the budget covers the run with one more block of this size.
  void make_room(size_t size);

  const std::span<const Binding> bindings;
  const std::atomic<bool>& stopping;
  Arena arena;
  duk_context* context = nullptr;
  void* message_prototype = nullptr;
  uint64_t random_state;

  // The fields from here on describe the run in progress.
  ScriptHost* host = nullptr;
  const Program* program = nullptr;
  InputForm input = InputForm::list;
  bool return_value = false;
  HostCall call;
  Value reply;
  std::string text;

  HeapBudget::Account account;
  // Zero unless a script is running, since compiling must not wait.
  uint64_t budget_limit = 0;
  uint64_t host_bytes = 0;

  std::jmp_buf exit;
  ExitReason ending = ExitReason::returned;
  Duration deadline = Duration::max();
  uintptr_t stack_floor = 0;
  uint32_t allocations = 0;
  size_t refused_size = 0;
  int refusals = 0;
  // Where the last throw was, or where a limit was met.
  std::string file;
  unsigned line = 0;
};

// The heap that is at work on this thread.
Interpreter::Heap& current_heap();

// These are defined in duktape_bindings.cpp.
void install_bindings(Interpreter::Heap& heap);
void push_program(duk_context* context, const Program& program);

}  // namespace safegate::script
